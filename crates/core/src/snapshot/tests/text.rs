use driftscope_model::Kind;
use driftscope_terraform::hcl::{Config, Sources};
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::{Environment, Stack};
use serde_json::json;

use super::{Snapshot, estate_of, shown, stored};
use crate::kit::Scenario;

const VPC: &str = "variable \"name\" { default = \"shop-frontend\" }\n\
    resource \"aws_vpc\" \"main\" {\n  tags = { Name = var.name }\n}\n";

fn vpc() -> Scenario {
    Scenario::new(VPC).applied("aws_vpc.main", json!({ "id": "vpc-0123456789" }))
}

#[test]
fn a_snapshot_has_only_the_text_that_is_known_to_be_safe() {
    let given = ("terraform.tfvars", "x = \"qzjx-4471\"\n");
    let cases: &[&[(&str, &str)]] = &[
        &[("a.tf", "# qzjx\n// qzjx\nlocals { a = [1, /* qzjx */ 2] }")],
        &[("terraform.tfvars", "# was qzjx\n")],
        &[("terraform.tfvars", "qzjx = { qzjx = 84471 }\n")],
        &[("a.tf", "variable \"x\" {}"), given],
        &[("a.tf", "variable \"x\" { default = \"qzjx\" }")],
        &[
            ("a.tf", "variable \"x\" { sensitive = true }"),
            ("terraform.tfvars", "x = 84471"),
        ],
        &[
            ("a.tf", "variable \"x\" { sensitive = true }"),
            ("terraform.tfvars.json", r#"{"x": {"qzjx": "a\u0026qzjx"}}"#),
        ],
        &[
            (
                "a.tf",
                "variable \"x\" {}\nresource \"aws_instance\" \"i\" { user_data = yamlencode({ a = var.x, b = \"qzjx\" }) }",
            ),
            given,
        ],
        &[
            (
                "a.tf",
                "variable \"x\" {}\nresource \"aws_instance\" \"i\" { user_data = templatefile(\"t\", { a = var.x }) }",
            ),
            ("t", "run ${a}"),
            given,
        ],
        &[(
            "a.tf",
            "terraform {\n  backend \"pg\" { conn_str = \"host=h pw=qzjx\" }\n}",
        )],
        &[("a.tf", "provider \"other\" { key = \"qzjx\" }")],
        &[(
            "a.tf",
            "provider \"aws\" {\n  assume_role { external_id = \"qzjx\" }\n}",
        )],
        &[(
            "a.tf",
            "locals { a = \"qzjx\" }\noutput \"o\" {\n  value = local.a\n  sensitive = true\n}",
        )],
        &[(
            "a.tf",
            "locals { a = true ? \"a\" : \"qzjx\" }\nresource \"aws_vpc\" \"b\" { tags = { A = local.a } }",
        )],
        &[(
            "a.tf",
            "locals { a = { b = \"b\", c = \"qzjx-4471-4471\" } }\nresource \"aws_vpc\" \"b\" { tags = { A = local.a.b } }",
        )],
        &[(
            "a.tf",
            "resource \"aws_vpc\" \"b\" {\n  count = 0\n  tags = { A = <<-E\n    qzjx\n  E\n  }\n}",
        )],
        &[("a.tf", "resource \"other\" \"b\" { pin = 84471 }")],
        &[(
            "a.tf.json",
            r#"{"//": "qzjx", "locals": {"a": "${upper(\"qzjx\")}", "b": [84471]}}"#,
        )],
    ];
    for files in cases {
        let scenario = (files.iter()).fold(vpc(), |so_far, (name, text)| so_far.file(name, text));
        let text = stored(&estate_of(&scenario));
        assert!(!text.contains("qzjx") && !text.contains("84471"), "{text}");
        assert!(text.contains(r#"default = \"shop-frontend\""#), "{text}");
    }
}

#[test]
fn what_could_not_be_loaded_is_not_stored() {
    let sources: Sources = [
        (
            "main.tf",
            "module \"m\" { source = \"git::https://example.com/m?key=qzjx\" }",
        ),
        ("variables.tf", "variable \"x\" { sensitive = true"),
        ("terraform.tfvars", "x = \"qzjx\""),
    ]
    .map(|(file, text)| (file.to_owned(), text.into()))
    .into();
    let config = Config::load(&sources);
    let stack = Stack::load(
        StackInputs::default(),
        &sources,
        &Environment::default(),
        config,
        &[],
        |_| true,
    );
    let mut estate = vpc().estate();
    estate.stacks = vec![stack.unwrap()].into();
    let text = stored(&estate);
    assert!(
        !text.contains("qzjx") && text.contains("source ="),
        "{text}"
    );
}

#[test]
fn hidden_text_still_gives_the_same_instances_and_settings() {
    let scenario = Scenario::new(
        r#"locals { all = jsondecode("{\"first\": \"one\", \"second\": null}") }
           provider "aws" {
             default_tags { tags = { Team = base64decode("cGF5bWVudHMtdGVhbQ==") } }
           }
           resource "aws_vpc" "each" {
             for_each   = local.all
             cidr_block = each.value
           }"#,
    )
    .applied(
        r#"aws_vpc.each["first"]"#,
        json!({ "id": "vpc-0123456789" }),
    );
    let text = stored(&estate_of(&scenario));
    let opened = Snapshot::parse(text.as_bytes()).unwrap().open_as("test");
    let second = opened.stacks[0]
        .resource(r#"aws_vpc.each["second"]"#)
        .unwrap();
    assert!(!second.sets("cidr_block") && !text.contains("cGF5"));
    assert_eq!(second.provider.default_tags["Team"].text(), "payments-team");
}

#[test]
fn an_entry_of_a_variable_file_can_be_adopted_without_its_neighbours() {
    let scenario = vpc()
        .file(
            "terraform.tfvars",
            "old = \"qzjx\"\nname = \"shop-frontend\"\n",
        )
        .aws(
            Kind::Vpc,
            json!({ "id": "vpc-0123456789", "tags": { "Name": "renamed" } }),
        );
    let live = estate_of(&scenario);
    let opened = Snapshot::parse(stored(&live).as_bytes())
        .unwrap()
        .open_as("test");
    for text in [shown(&live), shown(&opened)] {
        assert!(
            text.contains("+name = \"renamed\"") && !text.contains("qzjx"),
            "{text}"
        );
    }
}
