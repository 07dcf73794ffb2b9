//! The logs that are read without any flag. A new format is a row here and a sample in
//! `tests/files`.

use std::str::FromStr;

use crate::logs::times::dates::TimeUnit;
use crate::logs::times::dates::TimeUnit::{Milliseconds, Nanoseconds, Seconds};
use crate::model::parse::deserialize_from_text;
use crate::model::text::quoted;
use crate::model::{Error, Result, bad_input};

#[derive(Debug, PartialEq, Eq)]
pub struct LogFormat {
    /// The name by which the user chooses the format. Versions of one format share a name.
    pub name: &'static str,
    pub title: &'static str,
    pub form: Form,
    /// The time is the first of these fields that holds dates, or else the field with a usual name.
    pub time: &'static [&'static str],
    /// The time fields that say when a request ended. Any other time field says when it arrived.
    pub ends: &'static [&'static str],
    /// The format's own field for how long a request took, and its unit. The first that a file has
    /// counts.
    pub durations: &'static [(&'static str, TimeUnit)],
    pub client: Client,
    /// The filters that a record must pass to be a request at all.
    pub requests: &'static [&'static str],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Form {
    /// Common or Combined Log Format, whose many variations no one template covers.
    Combined,
    /// A log that lists its own fields after `#Fields:`.
    W3c,
    /// A template in nginx's notation. A line is recognised as this format once it fits the
    /// template as far as `known_by`.
    Template {
        text: &'static str,
        known_by: &'static str,
    },
    /// JSON that has all of these fields. A bar separates the spellings of one field.
    Json(&'static [&'static str]),
    /// JSON with all of these fields, or a table with all of them as columns.
    JsonOrTable(&'static [&'static str]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Address,
    /// The log lacks the address that connected, so the first forwarded-for address is used.
    Forwarded,
    /// All the requests came from this one sender.
    One(&'static str),
}

const USUAL: LogFormat = LogFormat {
    name: "",
    title: "",
    form: Form::Combined,
    time: &[],
    ends: &[],
    durations: &[],
    client: Client::Address,
    requests: &[],
};

/// nginx's variables for the time. nginx writes a line when the request ends.
pub const NGINX_TIMES: &[&str] = &["msec", "time_iso8601", "time_local"];

const NOT_ENVOYS_TCP: &[&str] = &["request!=- - -"];

/// Where two formats fit equally well, the earlier one is taken.
pub const LOG_FORMATS: &[LogFormat] = &[
    LogFormat {
        name: "combined",
        title: "Common or Combined Log Format",
        ..USUAL
    },
    LogFormat {
        name: "w3c",
        title: "W3C extended log",
        form: Form::W3c,
        time: &["timestamp(ms)", "time", "time-local"],
        ends: &["timestamp(ms)", "time", "time-local"],
        durations: &[("time-taken", Seconds), ("TimeTakenMS", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "alb",
        title: "AWS ALB log",
        form: Form::Template {
            text: "$type $time $elb ${client:port} ${target:port} $request_processing_time \
                 $target_processing_time $response_processing_time $elb_status_code \
                 $target_status_code $received_bytes $sent_bytes \"$request\" \"$user_agent\" \
                 $ssl_cipher $ssl_protocol $target_group_arn \"$trace_id\" \"$domain_name\" \
                 \"$chosen_cert_arn\" $matched_rule_priority $request_creation_time \
                 \"$actions_executed\"",
            known_by: "request",
        },
        // The oldest logs have only `time`.
        time: &["request_creation_time", "time"],
        ends: &["time"],
        durations: &[("target_processing_time", Seconds)],
        ..USUAL
    },
    LogFormat {
        name: "elb",
        title: "AWS classic ELB log",
        form: Form::Template {
            text: "$time $elb ${client:port} ${backend:port} $request_processing_time \
                 $backend_processing_time $response_processing_time $elb_status_code \
                 $backend_status_code $received_bytes $sent_bytes \"$request\" \"$user_agent\" \
                 $ssl_cipher $ssl_protocol",
            known_by: "request",
        },
        durations: &[("backend_processing_time", Seconds)],
        ..USUAL
    },
    LogFormat {
        name: "s3",
        title: "Amazon S3 access log",
        form: Form::Template {
            text: "$bucket_owner $bucket [$time_local] $remote_ip $requester $request_id \
                 $operation $object \"$request\" $status $error_code $bytes_sent $object_size \
                 $total_time $turn_around_time \"$referer\" \"$user_agent\" $version_id \
                 $host_id $signature_version $cipher_suite $authentication_type $host_header \
                 $tls_version ",
            known_by: "operation",
        },
        durations: &[("total_time", Milliseconds)],
        // S3 also logs its own housekeeping, and each part of a copy or of a batch.
        requests: &[r"operation!~^(S3\.|BATCH\.|REST\.COPY\.(OBJECT|PART)_GET)"],
        ..USUAL
    },
    LogFormat {
        name: "haproxy",
        title: "HAProxy HTTP log",
        form: Form::Template {
            text: "${client:port} [$time] $frontend $backend/$server $timers $status $bytes_sent \
                   $request_cookie $response_cookie $termination_state $connections $queues \
                   $captures\"$request\"",
            known_by: "queues",
        },
        durations: &[("timers", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "envoy",
        title: "Envoy access log, as Istio writes it",
        form: Form::Template {
            text: "[$start_time] \"$request\" $status $response_flags $response_code_details \
                 $connection_termination_details \"$upstream_transport_failure_reason\" \
                 $bytes_received $bytes_sent $duration $upstream_service_time \
                 \"$x_forwarded_for\" \"$user_agent\" \"$request_id\" \"$authority\" \
                 \"$upstream_host\" $upstream_cluster $upstream_local_address \
                 $downstream_local_address $downstream_remote_address $requested_server_name \
                 $route_name",
            known_by: "downstream_remote_address",
        },
        requests: NOT_ENVOYS_TCP,
        durations: &[("duration", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "envoy",
        title: "Envoy access log",
        form: Form::Template {
            text: "[$start_time] \"$request\" $status $response_flags $bytes_received \
                 $bytes_sent $duration $upstream_service_time \"$x_forwarded_for\" \
                 \"$user_agent\" \"$request_id\" \"$authority\" \"$upstream_host\"",
            known_by: "x_forwarded_for",
        },
        client: Client::Forwarded,
        requests: NOT_ENVOYS_TCP,
        durations: &[("duration", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "proxy-manager",
        title: "Nginx Proxy Manager log of a proxy host",
        form: Form::Template {
            text: "[$time_local] $upstream_cache_status $upstream_status $status - \
                 $request_method $scheme $host \"$request_uri\" [Client $remote_addr] [Length \
                 $body_bytes_sent] [Gzip $gzip_ratio] [Sent-to $server] \"$http_user_agent\" \
                 \"$http_referer\"",
            known_by: "remote_addr",
        },
        ..USUAL
    },
    LogFormat {
        name: "proxy-manager",
        title: "Nginx Proxy Manager log",
        form: Form::Template {
            text: "[$time_local] $status - $request_method $scheme $host \"$request_uri\" \
                 [Client $remote_addr] [Length $body_bytes_sent] [Gzip $gzip_ratio] \
                 \"$http_user_agent\" \"$http_referer\"",
            known_by: "remote_addr",
        },
        ..USUAL
    },
    LogFormat {
        name: "caddy",
        title: "Caddy's log",
        form: Form::Json(&["request.client_ip|request.remote_ip|request.remote_addr"]),
        ends: &["ts"],
        durations: &[("duration", Seconds), ("latency", Seconds)],
        // Caddy's other loggers repeat a request that its access log has too.
        requests: &[r"logger!~^http\.(log\.error|handlers)"],
        ..USUAL
    },
    LogFormat {
        name: "traefik",
        title: "Traefik's log",
        form: Form::Json(&["ClientHost"]),
        time: &["StartUTC", "StartLocal"],
        ends: &["time"],
        durations: &[("Duration", Nanoseconds)],
        ..USUAL
    },
    LogFormat {
        name: "cloudflare",
        title: "Cloudflare's log",
        form: Form::Json(&["ClientIP"]),
        durations: &[("OriginResponseDurationMs", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "nginx-json",
        title: "a log with nginx's names",
        form: Form::Json(&["remote_addr"]),
        ends: &[
            "msec",
            "time_iso8601",
            "time_local",
            "time",
            "timestamp",
            "ts",
            "datetime",
            "date",
        ],
        ..USUAL
    },
    LogFormat {
        name: "envoy-json",
        title: "Envoy's log",
        form: Form::Json(&["downstream_remote_address"]),
        durations: &[("duration", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "kong",
        title: "Kong's log",
        form: Form::JsonOrTable(&["started_at", "client_ip", "request.uri"]),
        time: &["started_at"],
        durations: &[("latencies.request", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "google",
        title: "Google Cloud's request log",
        form: Form::JsonOrTable(&["httpRequest.remoteIp"]),
        time: &["timestamp"],
        durations: &[("httpRequest.latency", Seconds)],
        ..USUAL
    },
    LogFormat {
        name: "api-gateway",
        title: "AWS API Gateway's log",
        form: Form::JsonOrTable(&[
            "requestTime|requestTimeEpoch",
            "ip|sourceIp",
            "requestId|httpMethod|routeKey",
        ]),
        time: &["requestTimeEpoch", "requestTime"],
        durations: &[("responseLatency", Milliseconds)],
        ..USUAL
    },
    LogFormat {
        name: "cloudfront",
        title: "CloudFront's log",
        form: Form::JsonOrTable(&[
            "c-ip",
            "x-edge-location|x-edge-request-id|timestamp(ms)|cs-uri-stem",
        ]),
        time: &["timestamp(ms)", "time", "timestamp"],
        ends: &["timestamp(ms)", "time", "timestamp"],
        durations: &[("time-taken", Seconds)],
        ..USUAL
    },
    LogFormat {
        name: "waf",
        title: "AWS WAF's log",
        form: Form::Json(&["webaclId", "httpRequest.clientIp"]),
        time: &["timestamp"],
        ..USUAL
    },
    LogFormat {
        name: "har",
        title: "a browser's recording",
        form: Form::Json(&["startedDateTime", "request.url"]),
        // A HAR entry's `time` is how long the request took, not when it began.
        time: &["startedDateTime"],
        durations: &[("time", Milliseconds)],
        client: Client::One("a browser"),
        requests: &["request.url!~^(data|blob):"],
        ..USUAL
    },
    LogFormat {
        name: "jmeter",
        title: "JMeter's results",
        form: Form::JsonOrTable(&["timeStamp", "elapsed", "label"]),
        durations: &[("elapsed", Milliseconds)],
        // A transaction is a row that sums up the requests before it.
        requests: &["responseMessage!~^Number of samples in transaction"],
        client: Client::One("a load test"),
        ..USUAL
    },
    LogFormat {
        name: "k6",
        title: "k6's results",
        form: Form::JsonOrTable(&["metric_name", "timestamp", "metric_value"]),
        client: Client::One("a load test"),
        requests: &["metric_name=http_reqs"],
        ..USUAL
    },
    LogFormat {
        name: "k6",
        title: "k6's results",
        form: Form::Json(&["type", "metric", "data.time", "data.value"]),
        time: &["data.time"],
        client: Client::One("a load test"),
        requests: &["type=Point", "metric=http_reqs"],
        ..USUAL
    },
];

impl LogFormat {
    /// Whether the fields of some JSON, or the columns of a table, mark it as this format.
    pub fn is_marked_by(&self, fields: &[String], is_json: bool) -> bool {
        let has = |spellings: &&str| {
            spellings
                .split('|')
                .any(|name| fields.iter().any(|field| field == name))
        };
        match self.form {
            Form::Json(marks) => is_json && marks.iter().all(has),
            Form::JsonOrTable(marks) => marks.iter().all(has),
            _ => false,
        }
    }

    pub fn has_named_fields(&self) -> bool {
        matches!(self.form, Form::Json(_) | Form::JsonOrTable(_))
    }
}

/// A format that the user names, so that it need not be recognised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csv,
    Tsv,
    Json,
    /// The rows of [`LOG_FORMATS`] that have this name.
    Log(&'static str),
}

impl Format {
    pub fn names() -> Vec<&'static str> {
        let mut names = vec!["csv", "tsv", "jsonl", "common"];
        names.extend(LOG_FORMATS.iter().map(|format| format.name));
        names.dedup();
        names
    }
}

impl FromStr for Format {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match text {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "jsonl" => Ok(Self::Json),
            "common" => Ok(Self::Log("combined")),
            _ => match LOG_FORMATS.iter().find(|format| format.name == text) {
                Some(format) => Ok(Self::Log(format.name)),
                None => Err(bad_input!(
                    "{} is not one of {}",
                    quoted(text),
                    Self::names().join(", ")
                )),
            },
        }
    }
}

deserialize_from_text!(Format);
