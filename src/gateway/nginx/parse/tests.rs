//! Text and includes become the directives that nginx would see.

use std::path::Path;

use super::{Directive, expand};
use crate::model::Result;

/// Writes the directives on one line, with a bar between words.
fn outline(directives: &[Directive]) -> String {
    let one = |directive: &Directive| {
        let words = [vec![&*directive.name], directive.words()]
            .concat()
            .join("|");
        match &directive.block {
            Some(inner) => format!("{words}{{{}}}", outline(inner)),
            None => format!("{words};"),
        }
    };
    directives.iter().map(one).collect()
}

fn parsed(text: &str) -> Result<Vec<Directive>> {
    let given = crate::gateway::Configuration {
        path: Path::new("main.conf"),
        text,
        read_text: &|_| unreachable!("these texts include only from a dump"),
        options: &Default::default(),
    };
    Ok(expand(&given)?.directives)
}

#[test]
fn words_end_where_nginx_ends_them() {
    for (text, expected) in [
        ("a b # c;\n d;", "a|b|d;"),
        ("a b#c;", "a|b#c;"),
        (r#"a "b; {c}" 'd\'e' \.;"#, r"a|b; {c}|d'e|\.;"),
        ("a ${b}c{ d; }", "a|${b}c{d;}"),
        (
            "init_by_lua_block { x = '}' -- }\n } b;",
            "init_by_lua_block{}b;",
        ),
    ] {
        assert_eq!(outline(&parsed(text).unwrap()), expected);
    }
}

#[test]
fn a_dump_includes_its_own_files_in_order_of_name() {
    let dump = "# configuration file /etc/main.conf:\nhttp { include sites/*.conf; }\n\
                # configuration file /etc/sites/b.conf:\n\nb;\n\
                # configuration file /etc/sites/a.conf:\na;\n\
                # configuration file /etc/sites/c.off:\nc;\n";
    let directives = parsed(dump).unwrap();
    assert_eq!(outline(&directives), "http{a;b;}");
    assert_eq!(
        directives[0].children()[1].place.name,
        "/etc/sites/b.conf:2"
    );
}

#[test]
fn a_mistake_is_blamed_on_its_line() {
    for (text, place, words) in [
        ("a;\nb {\nc;", "main.conf:2", "never closed"),
        ("a {\nb\n}", "main.conf:2", "has no ;"),
        ("a;\n\n}", "main.conf:3", "belongs to no directive"),
        ("a;\ninclude main.conf;", "main.conf:2", "includes itself"),
    ] {
        let error = parsed(text).err().unwrap().to_string();
        assert!(error.contains(place) && error.contains(words), "{error}");
    }
}
