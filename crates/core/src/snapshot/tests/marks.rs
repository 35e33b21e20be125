use driftscope_model::Kind;
use serde_json::json;

use super::{differing, everything};
use crate::kit::Scenario;

/// A VPC with this tag beside a plain one, before it is applied.
fn tagged(declarations: &str, expression: &str) -> Scenario {
    Scenario::new(&format!(
        "{declarations}\nresource \"aws_vpc\" \"main\" {{\n  tags = merge({{ Name = \"shop\" }}, {{ Extra = {expression} }})\n}}\n"
    ))
}

fn applied(scenario: Scenario) -> Scenario {
    scenario.applied("aws_vpc.main", json!({ "id": "vpc-0123456789" }))
}

fn variable(flag: &str, default: &str) -> String {
    format!("variable \"x\" {{\n  {flag} = true\n  default = {default}\n}}")
}

#[test]
fn what_is_made_from_a_sensitive_value_is_masked() {
    for (default, expression, clear) in [
        (r#""qzjx""#, "upper(var.x)", "QZJX"),
        (r#""qzjx""#, "base64encode(var.x)", "cXpqeA"),
        (r#""qzjxkw""#, r#""a-${substr(var.x, 1, 4)}""#, "zjxk"),
        ("48291", "var.x + 1", "48292"),
        (
            r#"{ a = ["qzjx"] }"#,
            "[for v in var.x.a : title(v)][0]",
            "Qzjx",
        ),
        (r#"["qz", "jx"]"#, r#"format("%s%s", var.x...)"#, "qzjx"),
    ] {
        for (flag, is_shown) in [
            ("sensitive", false),
            ("ephemeral", false),
            ("nullable", true),
        ] {
            let planned = tagged(&variable(flag, default), expression);
            for scenario in [applied(planned.clone()), planned] {
                let all = everything(&scenario);
                assert_eq!(all.contains(clear), is_shown, "{flag} {expression}");
                assert!(all.contains("shop"));
            }
        }
    }
}

#[test]
fn functions_set_and_lift_the_mark() {
    let local = r#"locals { x = "qzjx" }"#;
    assert!(!everything(&tagged(local, "sensitive(local.x)")).contains("qzjx"));
    assert!(everything(&tagged(local, "nonsensitive(upper(sensitive(local.x)))")).contains("QZJX"));
}

#[test]
fn a_secret_differs_only_when_it_has_changed() {
    for (default, changed) in [
        (r#""qzjx""#, r#""other""#),
        ("48291", "48292"),
        ("true", "false"),
    ] {
        let scenario = applied(tagged(&variable("sensitive", default), "var.x"));
        let text = default.trim_matches('"');
        let in_aws = |tags| {
            scenario
                .clone()
                .aws(Kind::Vpc, json!({ "id": "vpc-0123456789", "tags": tags }))
        };
        assert_eq!(
            differing(&in_aws(json!({ "Name": "shop", "Extra": text }))),
            [""; 0]
        );
        let edited = scenario.clone().edit(
            &format!("default = {default}"),
            &format!("default = {changed}"),
        );
        assert_eq!(differing(&edited), ["tags.Extra"]);

        let neighbour = in_aws(json!({ "Name": "renamed", "Extra": text }));
        assert_eq!(differing(&neighbour), ["tags.Name"]);
        assert!(everything(&neighbour).contains("renamed"));
    }
}

#[test]
fn a_secure_parameter_is_secret_before_it_is_applied() {
    for (kind, is_shown) in [("SecureString", false), ("String", true)] {
        let parameter = format!(
            "locals {{ x = \"qzjx-4471\" }}\nresource \"aws_ssm_parameter\" \"p\" {{\n  type = \"{kind}\"\n  value = local.x\n}}"
        );
        for expression in ["upper(aws_ssm_parameter.p.value)", "upper(local.x)"] {
            let all = everything(&tagged(&parameter, expression));
            assert_eq!(all.contains("QZJX"), is_shown, "{expression}");
            assert_eq!(all.contains("qzjx"), is_shown, "{expression}");
        }
    }
}

#[test]
fn a_mark_in_state_follows_the_value() {
    for (marked, is_shown) in [("input", false), ("other", true)] {
        let scenario = tagged(
            r#"resource "terraform_data" "d" {}"#,
            "upper(terraform_data.d.input)",
        )
        .stored("terraform_data.d", json!({ "id": "1", "input": "qzjx" }))
        .with(|inputs| inputs.state.objects[0].sensitive = vec![vec![marked.to_owned()]]);
        assert_eq!(everything(&scenario).contains("QZJX"), is_shown);
    }
}

#[test]
fn default_tags_and_keys_are_masked_too() {
    for (flag, is_shown) in [("sensitive", false), ("nullable", true)] {
        let secret = variable(flag, r#""qzjx-4471""#);
        let provider = format!(
            "{secret}\nprovider \"aws\" {{\n  default_tags {{ tags = {{ A = upper(var.x) }} }}\n}}"
        );
        let keyed = tagged(&secret, "1").edit("Extra", "(upper(var.x))");
        for scenario in [applied(tagged(&provider, "1")), applied(keyed)] {
            assert_eq!(everything(&scenario).contains("QZJX"), is_shown);
        }
    }
}

#[test]
fn stars_in_a_literal_are_no_secret() {
    let scenario = applied(tagged(
        &variable("sensitive", r#""qz****jx""#),
        r#""plain""#,
    ));
    let starred = scenario.edit("plain", "**** keep ****");
    assert_eq!(differing(&starred), ["tags.Extra"]);
    let all = everything(&starred);
    assert!(all.contains("**** keep ****") && !all.contains("qz*"));
}
