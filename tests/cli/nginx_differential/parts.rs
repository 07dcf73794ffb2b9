//! What configurations and requests are made of: each directive and spelling that ratesim reads.

/// The files that are there to be served.
pub const FILES: &[&str] = &[
    "index.html",
    "index.php",
    "page.html",
    "c.pdf",
    "a/index.html",
    "a/x.php",
    "b/c",
];
pub const KEYS: &[&str] = &[
    "$binary_remote_addr",
    "$binary_remote_addr",
    "$remote_addr",
    "'$binary_remote_addr$uri'",
    "$realip_remote_addr",
    "everyone",
    "$http_x_key",
    "$cookie_session",
    "\"${arg_id}\"",
    "$args",
    "$uri$is_args",
    "$request_uri",
    "$request",
    "$request_method",
    "$host$document_uri",
    "$http_host",
    "$server_name",
    "$server_addr:$server_port",
    "$scheme$https",
    "$status",
    "$upstream_status",
    "$request_filename",
    "$untrusted",
    "$region",
    "$stated",
    "$writer",
    "$section",
    "$fresh",
    "$site",
    "$network",
    "$chosen",
    "$part",
];
pub const TABLES: &[(&str, &[&str])] = &[
    (
        "geo $trusted",
        &[
            "default 0;",
            "10.0.0.0/8 1;",
            "10.9.0.0/16 0;",
            "2001:db8::/32 1;",
            "192.0.2.1 1;",
            "192.0.2.2 1; delete 192.0.2.2;",
            "proxy 127.0.0.0/8;",
            "proxy 10.1.0.0/16; proxy_recursive;",
        ],
    ),
    (
        "geo $region",
        &[
            "default far;",
            "10.0.0.0-10.255.255.255 inner;",
            "192.0.2.1-192.0.2.1 '';",
            "127.0.0.0-127.0.0.9 here;",
        ],
    ),
    (
        "geo $http_x_real_ip $stated",
        &["255.255.255.255 none;", "192.0.2.0/24 a;", "::/0 six;"],
    ),
    (
        "map $trusted $untrusted",
        &["0 $binary_remote_addr;", "1 '';", "default other;"],
    ),
    (
        "map $request_method $writer",
        &["post $remote_addr;", "~^PU \"put\";", "default \"\";"],
    ),
    (
        "map $uri $section",
        &[
            "~*^/(?<first>a|b)/ $first;",
            "\"~^/c(.{1,2})$\" c$1;",
            "/a top;",
            r"~\.(?:php|html)$ page;",
            r"\default escaped;",
        ],
    ),
    (
        "map $uri$http_x_key $fresh",
        &["volatile;", "~^/a $uri;", "~k1$ one;", "~(?<=b)/c c;"],
    ),
    (
        "map $host $site",
        &[
            "*.example.com sub;",
            "www.* www;",
            ".example.org org;",
            "example.com own;",
        ],
    ),
    (
        "map $binary_remote_addr $network",
        &[r"'~^(?P<three>[\s\S]{3})[\s\S]$' $three;", "default wide;"],
    ),
];
/// These stand first in their tables, which the other lines rely on.
pub const TABLE_KINDS: &[(&str, &str)] = &[("$region", "ranges;"), ("$site", "hostnames;")];
pub const BURSTS: &[&str] = &[
    "",
    "",
    "burst=1 nodelay",
    "nodelay burst=3",
    "'burst=6' delay=6",
];
/// A block takes at most one line of each group. These may stand in any block.
pub const SETTINGS: &[&[&str]] = &[
    &["limit_req_dry_run on;", "limit_req_dry_run off;"],
    &[
        "limit_req_status 429;",
        "limit_req_status 444;",
        "limit_req_status 403;",
    ],
    &["limit_conn busy 900;"],
    &[
        "set_real_ip_from 127.0.0.1;",
        "set_real_ip_from 127.0.0.0/8; set_real_ip_from 10.0.0.0/8;",
        "set_real_ip_from 10.0.0.0/8;",
    ],
    &[
        "real_ip_header X-Forwarded-For;",
        "real_ip_header x-real-ip;",
    ],
    &["real_ip_recursive on;", "real_ip_recursive off;"],
    &[
        "index index.php;",
        "index none.html index.html;",
        "index none.html /index.php;",
    ],
    &["autoindex on;"],
    &[
        "error_page 404 /page.html;",
        "error_page 403 404 = @app;",
        "error_page 404 405 =200 /a/x.php;",
        "error_page 418 = @other;",
        "error_page 500 502 /b/c;",
        "error_page 429 503 /page.html;",
        "error_page 429 503 = @other;",
        "error_page 401 403 https://example.com/login;",
        "error_page 301 400 /cd?id=$arg_id;",
    ],
    &["recursive_error_pages on;"],
    &["proxy_intercept_errors on;"],
    &[
        "deny all;",
        "allow 10.0.0.0/8; deny all;",
        "deny 192.0.2.1; allow all;",
    ],
    &["satisfy any;"],
    &[
        "auth_basic closed; auth_basic_user_file /dev/null;",
        "auth_basic off;",
    ],
];
/// A case uses one of these groups, so that the error log tells which kind of request was refused.
pub const SUBREQUESTS: [&[&str]; 2] = [
    &[
        "auth_request /b/c;",
        "auth_request /cd;",
        "auth_request off;",
    ],
    &["mirror /b/c;", "mirror off;"],
];
pub const TRY_FILES: &[&str] = &[
    "try_files $uri @app;",
    "try_files $uri $uri/ /index.php?$args;",
    "try_files $uri $uri/ =404;",
    "try_files /none $uri.html /b/c;",
    "try_files $uri/index.html /page.html @other;",
];
pub const PASSES: &[&str] = &[
    "proxy_pass <app>;",
    "proxy_pass <app>;",
    "proxy_pass <down>;",
];
pub const CONDITIONS: &[&str] = &[
    "($request_method = PUT)",
    "( $request_method != GET )",
    "($arg_id)",
    "($http_x_key !~* ^K1)",
    "($uri ~ \"^/(a|b)/(?<part>.*)\")",
    "($host = 'example.com')",
    "($trusted)",
    "($section = a)",
    "($cookie_session ~ 1)",
    "($server_port = $arg_id)",
    "(-f $request_filename)",
    "(!-e $request_filename)",
    "(-d $document_root$uri)",
];
pub const INSTRUCTIONS: &[&str] = &[
    "set $chosen $arg_id;",
    "set $chosen '$remote_addr $1';",
    "set $chosen \"\";",
    "set $args id=7;",
    "rewrite ^/old/(.*)$ /b/$1?id=9 last;",
    "rewrite ^/a/(?<part>x.*) /c$part break;",
    "rewrite ^/b/ /a/b?;",
    "rewrite ^/c /page.html;",
    "rewrite ^/x /a/ permanent;",
    "rewrite ^/b$ https://example.com/b;",
    "rewrite ^ /index.php last;",
    "break;",
];
pub const RETURNS: &[&str] = &[
    "return 204;",
    "return 200 'fine; #1';",
    "return 301 https://$host$request_uri;",
    "return https://example.com/;",
    "return 403;",
    "return 404;",
    "return 418;",
    "return 429;",
    "return 444;",
    "return 503 later;",
];
/// Each location, with those that may stand inside it.
pub const LOCATIONS: &[(&str, &[&str])] = &[
    ("/", &["/a", "= /b/c", r"~ \.p", "^~ /a/b"]),
    ("/a", &["/a/", "/a/b/x", r"~ \.p"]),
    ("/a/", &["= /a/x.php", r"~* \.PHP$", "^~ /a/b"]),
    ("= /a", &[]),
    ("=/page.html", &[]),
    ("= /", &[]),
    ("= /index.php", &[]),
    ("^~ /a/b", &[r"~ \.p", "/a/b/"]),
    ("\"/b/\"", &["/b/c"]),
    ("= /b/c", &[]),
    ("^~ /c", &[r"~* \.pdf$"]),
    (r"~ \.php$", &["~ ^/a"]),
    (r"~*\.PDF$", &[]),
    ("~ ^/a/(?!b)", &[]),
    ("~ '^/(b|c)(?<part>.{0,2})'", &["~ c$"]),
    (r"~ (?i)^/\QINDEX.\Eh", &[]),
];
pub const NAMES: &[&str] = &[
    "example.com",
    "*.example.com",
    "www.*",
    ".example.org",
    r"~^api(?<part>\d)",
    "WWW.example.com other",
    "\"\"",
    "_",
];
pub const METHODS: &[&str] = &["GET", "GET", "GET", "GET", "POST", "PUT", "HEAD", "TRACE"];
pub const TARGETS: &[&str] = &[
    "/",
    "/?id=1",
    "/a",
    "/a/",
    "/a/b",
    "/a/b/x.php",
    "/a/x.php",
    "/a//b/../../c.pdf",
    "//a/x.php",
    "/%61/b?id=1",
    "/a%2Fx",
    "/a/x%3Fid=1",
    "/b",
    "/b/",
    "/b/c",
    "/b/c?x=1&ID=2",
    "/b/./c#end",
    "/c",
    "/cd?id=0",
    "/c/x.PDF",
    "/c%C3%A9",
    "/page",
    "/x.php?id=1",
    "/a/b/c/..",
    "/../a",
    "/%zz",
    "/old/c",
    "/missing.png",
    "http://example.com/a/b",
];
/// A request has at most one value for each header.
pub const HEADERS: &[(&str, &[&str])] = &[
    (
        "Host",
        &[
            "example.com",
            "WWW.example.com:80",
            "a.b.example.com",
            "www.test",
            "example.org.",
            "api1.test",
            "other",
        ],
    ),
    (
        "X-Forwarded-For",
        &[
            "192.0.2.1",
            "192.0.2.2, 10.1.1.1",
            "10.9.1.1,10.1.1.1",
            "unknown, 10.1.1.1",
            "192.0.2.3:4711",
            "2001:db8::1",
            "[2001:db9::1]:443",
        ],
    ),
    (
        "X-Real-IP",
        &["192.0.2.1", "10.1.1.1", "2001:db8::1", "nobody"],
    ),
    ("X-Key", &["k1", "K1", "k\"2", "0"]),
    ("Cookie", &["session=1", "a=b; Session=2", "nosession=1"]),
];
