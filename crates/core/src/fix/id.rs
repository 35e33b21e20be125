//! The public ids of findings and fixes.
//!
//! Scripts and ignore files hold these ids, so the text that is hashed is a format. It looks like Rust, but is spelled
//! out here so that no renamed type or field can change it.

use driftscope_model::{Address, Key, secrets, text};

use crate::rules::{Finding, Remedy};

const LENGTH: usize = 10;

/// It stays the same while the finding does. `owner` tells it from the like finding in another stack.
pub fn of_finding(finding: &Finding, owner: &str) -> String {
    hashed(&format!(
        "{} {} {owner} {}",
        finding.rule.code, finding.address, finding.case
    ))
}

/// It covers the finding's values too, so a fix that was chosen for other values is refused.
pub fn of_fix(finding: &Finding, remedy: &Remedy) -> String {
    let mut content = format!("{} {} ", finding.id, spelled_remedy(remedy));
    for row in &finding.attributes {
        content += &format!(
            "{} {} {}",
            texts(&row.path),
            row.state.canonical(),
            row.actual().canonical()
        );
    }
    for wanted in finding.attributes.iter().filter_map(|row| row.wanted()) {
        content += &wanted.canonical();
    }
    hashed(&content)
}

/// The tokens that stand for secrets differ from run to run, so they are left out.
fn hashed(content: &str) -> String {
    text::digest(secrets::without_tokens(content))[..LENGTH].to_owned()
}

fn spelled_remedy(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Revert => "Revert".to_owned(),
        Remedy::Restore => "Restore".to_owned(),
        Remedy::Reapply => "Reapply".to_owned(),
        Remedy::RestoreAndRevert(addresses) => format!("RestoreAndRevert({})", texts(addresses)),
        Remedy::AdoptValues => "AdoptValues".to_owned(),
        Remedy::IgnoreChanges(paths) => format!("IgnoreChanges({})", texts(paths)),
        Remedy::ImportMember => "ImportMember".to_owned(),
        Remedy::Import(id) => format!("Import({})", quoted(id)),
        Remedy::ImportRules => "ImportRules".to_owned(),
        Remedy::Refresh(addresses) => format!("Refresh({})", texts(addresses)),
        Remedy::UseGroupIds => "UseGroupIds".to_owned(),
        Remedy::RenameArgument { from, to } => format!(
            "RenameArgument {{ from: {}, to: {} }}",
            quoted(from),
            quoted(to)
        ),
        Remedy::Move(pairs) => format!("Move({})", spelled_moves(pairs)),
        Remedy::Reindex(pairs) => format!("Reindex({})", spelled_moves(pairs)),
        Remedy::Unwrap(place) => format!(
            "Unwrap(Place {{ file: {}, line: {}, span: {}..{} }})",
            quoted(&place.file),
            place.line,
            place.span.start,
            place.span.end
        ),
        Remedy::TryToLookup => "TryToLookup".to_owned(),
        Remedy::Rotate { from, to } => {
            format!("Rotate {{ from: {}, to: {} }}", quoted(from), quoted(to))
        }
    }
}

fn spelled_moves(pairs: &[(Address, Address)]) -> String {
    list(
        pairs
            .iter()
            .map(|(from, to)| format!("({}, {})", spelled_address(from), spelled_address(to))),
    )
}

fn spelled_address(address: &Address) -> String {
    let modules = address
        .modules
        .iter()
        .map(|(name, key)| format!("({}, {})", quoted(name), spelled_key(key)));
    format!(
        "Address {{ modules: {}, is_data: {}, type_name: {}, name: {}, key: {} }}",
        list(modules),
        address.is_data,
        quoted(&address.type_name),
        quoted(&address.name),
        spelled_key(&address.key)
    )
}

fn spelled_key(key: &Key) -> String {
    match key {
        Key::None => "None".to_owned(),
        Key::Index(index) => format!("Index({index})"),
        Key::Name(name) => format!("Name({})", quoted(name)),
    }
}

fn texts(texts: &[String]) -> String {
    list(texts.iter().map(|text| quoted(text)))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// As a Rust string literal. The tests pin its escapes.
fn quoted(text: &str) -> String {
    format!("{text:?}")
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use driftscope_terraform::hcl::Place;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    #[test]
    fn each_remedy_keeps_its_spelling() {
        let address = |text| Address::parse(text).unwrap();
        let place = Place {
            file: "app/main.tf".into(),
            line: 3,
            span: 10..24,
        };
        let spellings = [
            (Remedy::Revert, "Revert"),
            (Remedy::Restore, "Restore"),
            (Remedy::Reapply, "Reapply"),
            (
                Remedy::RestoreAndRevert(vec!["a.b".into()]),
                r#"RestoreAndRevert(["a.b"])"#,
            ),
            (Remedy::AdoptValues, "AdoptValues"),
            (
                Remedy::IgnoreChanges(vec!["ami".into(), "tags[\"Owner\"]".into()]),
                r#"IgnoreChanges(["ami", "tags[\"Owner\"]"])"#,
            ),
            (Remedy::ImportMember, "ImportMember"),
            (Remedy::Import("sg-1".into()), r#"Import("sg-1")"#),
            (Remedy::ImportRules, "ImportRules"),
            (Remedy::Refresh(Vec::new()), "Refresh([])"),
            (Remedy::UseGroupIds, "UseGroupIds"),
            (
                Remedy::RenameArgument { from: "a", to: "b" },
                r#"RenameArgument { from: "a", to: "b" }"#,
            ),
            (
                Remedy::Move(vec![(
                    address("data.aws_lb.a"),
                    address(r#"module.m["k"].module.n.aws_lb.b"#),
                )]),
                r#"Move([(Address { modules: [], is_data: true, type_name: "aws_lb", name: "a", key: None }, Address { modules: [("m", Name("k")), ("n", None)], is_data: false, type_name: "aws_lb", name: "b", key: None })])"#,
            ),
            (
                Remedy::Reindex(vec![(address("aws_lb.a[2]"), address("aws_lb.a[1]"))]),
                r#"Reindex([(Address { modules: [], is_data: false, type_name: "aws_lb", name: "a", key: Index(2) }, Address { modules: [], is_data: false, type_name: "aws_lb", name: "a", key: Index(1) })])"#,
            ),
            (
                Remedy::Unwrap(place),
                r#"Unwrap(Place { file: "app/main.tf", line: 3, span: 10..24 })"#,
            ),
            (Remedy::TryToLookup, "TryToLookup"),
            (
                Remedy::Rotate {
                    from: "sg-1".into(),
                    to: "sg-2".into(),
                },
                r#"Rotate { from: "sg-1", to: "sg-2" }"#,
            ),
        ];
        for (remedy, spelling) in spellings {
            assert_eq!(spelled_remedy(&remedy), spelling);
        }
    }

    #[test]
    fn texts_keep_their_escapes() {
        assert_eq!(quoted("a'\"\\\n\u{1b}é"), r#""a'\"\\\n\u{1b}é""#);
    }

    #[test]
    fn ids_hash_the_finding_and_its_values() {
        let hcl = r#"
            resource "aws_subnet" "a" {
              tags = { Team = "shop" }
            }
        "#;
        let findings = Scenario::new(hcl)
            .applied("aws_subnet.a", json!({"id": "subnet-1"}))
            .aws(
                Kind::Subnet,
                json!({"id": "subnet-1", "tags": {"Team": "data"}}),
            )
            .analysis()
            .findings;
        let [finding] = &findings[..] else {
            panic!("{findings:#?}");
        };
        let ids: Vec<_> = finding.fixes.iter().map(|offer| &offer.id).collect();
        assert_eq!(finding.id, "a1ef799f4e");
        assert_eq!(ids, ["b0c8894a93", "9bcc1dc5da", "ac03bf01ae"]);
    }
}
