use driftscope_model::Kind;
use serde_json::{Value as Json, json};

use crate::fix::consent::Consent;
use crate::fix::{self, Fix, Operation};
use crate::kit::Scenario;
use crate::rules::Remedy;

type Files<'a> = &'a [(&'a str, &'a str)];

const VOLUME: &str = "aws_ebs_volume.this";
const IN_MODULE: &str = "module.data.aws_ebs_volume.this";
const KEYED: &str = r#"aws_ebs_volume.this["data"]"#;
const DISK: &str = r#"variable "size" { default = 8 }
resource "aws_ebs_volume" "this" {
  type = var.size > 500 ? "st1" : "gp3"
  size = var.size
}
"#;

/// A stack in which one object was changed in AWS.
struct Drift {
    files: Vec<(String, String)>,
    address: &'static str,
    live: Json,
    workspace: &'static str,
}

fn drift(files: Files, address: &'static str, live: Json) -> Drift {
    let files = files
        .iter()
        .map(|&(name, text)| (name.to_owned(), text.to_owned()));
    Drift {
        files: files.collect(),
        address,
        live,
        workspace: "default",
    }
}

fn grown(files: Files, address: &'static str) -> Drift {
    drift(files, address, json!({ "size": 100 }))
}

fn volume(arguments: &str) -> String {
    format!("resource \"aws_ebs_volume\" \"this\" {{\n  {arguments}\n}}\n")
}

impl Drift {
    fn in_prod(self) -> Self {
        Self {
            workspace: "prod",
            ..self
        }
    }

    fn code(files: &[(String, String)], workspace: &str) -> Scenario {
        let empty = Scenario::new("").with(|inputs| workspace.clone_into(&mut inputs.workspace));
        files
            .iter()
            .fold(empty, |all, (name, text)| all.file(name, text))
    }

    /// A workspace with this code, whose object was applied from the code as it was at first.
    fn applied(&self, files: &[(String, String)], workspace: &str, live: &Json) -> Scenario {
        let estate = Self::code(&self.files, workspace).estate();
        let resource = estate.stacks[0].resource(self.address).unwrap();
        let mut stored = resource.arguments().to_report();
        stored["id"] = json!("x-1");
        let mut live = live.clone();
        live["id"] = json!("x-1");
        let kind = if resource.type_name() == "aws_lb" {
            Kind::Balancer
        } else {
            Kind::Volume
        };
        let scenario = Self::code(files, workspace).applied(self.address, stored);
        scenario.aws(kind, live)
    }

    fn scenario(&self) -> Scenario {
        self.applied(&self.files, self.workspace, &self.live)
    }

    /// The codes of the findings on the object.
    fn codes(&self, scenario: &Scenario) -> Vec<&'static str> {
        let findings = scenario.analysis().findings.into_iter();
        let own = findings.filter(|finding| finding.address == self.address);
        own.map(|finding| finding.rule.code).collect()
    }

    fn place(&self) -> String {
        let findings = self.scenario().analysis().findings;
        let own = findings
            .iter()
            .find(|it| it.address == self.address && it.rule.code == "changed-in-aws");
        own.unwrap().place.as_ref().unwrap().to_string()
    }

    fn fix(&self) -> Result<Fix, String> {
        self.scenario().with_findings(|context, findings| {
            let mut own = findings.iter().filter(|it| it.address == self.address);
            let finding = own
                .find(|it| it.rule.code == "changed-in-aws")
                .ok_or("no finding")?;
            let planned = fix::plan(context, finding, &Remedy::AdoptValues);
            let is_offered = finding
                .fixes
                .iter()
                .any(|offer| offer.remedy == Remedy::AdoptValues);
            assert_eq!(is_offered, planned.is_ok(), "{planned:?}");
            planned.map_err(|why| why.to_string())
        })
    }

    fn edited(&self, fix: &Fix) -> Vec<(String, String)> {
        let mut files = self.files.clone();
        for step in &fix.steps {
            let Operation::Edit(edit) = &step.action else {
                panic!("{step:?}");
            };
            let (_, text) = files
                .iter_mut()
                .find(|(name, _)| *name == edit.file)
                .unwrap();
            *text = edit.apply(text).unwrap();
        }
        files
    }

    /// Adopting replaces `old` in that file and nothing else, and leaves only the state behind.
    #[track_caller]
    fn adopts(&self, file: &str, old: &str, new: &str) -> Fix {
        let fix = self.fix().unwrap();
        let edited = self.edited(&fix);
        let mut expected = self.files.clone();
        let (_, text) = expected.iter_mut().find(|(name, _)| name == file).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{old}");
        *text = text.replace(old, new);
        assert_eq!(edited, expected);
        let after = self.applied(&edited, self.workspace, &self.live);
        assert_eq!(self.codes(&after), ["stale-state"]);
        fix
    }

    #[track_caller]
    fn refuses(&self, why: &str) {
        assert_eq!(self.fix().map(|fix| self.edited(&fix)), Err(why.to_owned()));
    }
}

fn asks(fix: &Fix) -> bool {
    !Consent::default().missing(&fix.steps).is_empty()
}

fn calls(logs: &str, data: &str) -> String {
    let call = |name, lines| format!("module \"{name}\" {{\n  source = \"./disk\"\n{lines}}}\n");
    call("logs", logs) + &call("data", data)
}

#[test]
fn a_value_is_found_and_adopted_in_its_module_call() {
    let root = calls("  size = 20\n", "  size = 30 # GiB\n");
    let files = [("main.tf", root.as_str()), ("disk/main.tf", DISK)];
    assert_eq!(grown(&files, IN_MODULE).place(), "main.tf:7");
    assert!(!asks(
        &grown(&files, IN_MODULE).adopts("main.tf", "30", "100")
    ));
    drift(&files, IN_MODULE, json!({ "size": 600 }))
        .refuses("the value at main.tf:7 also decides type of module.data.aws_ebs_volume.this");
}

#[test]
fn a_call_that_takes_the_default_gets_the_argument() {
    let root = calls("", "  # none\n");
    let case = grown(&[("main.tf", &root), ("disk/main.tf", DISK)], IN_MODULE);
    assert_eq!(case.place(), "main.tf:4");
    case.adopts("main.tf", "# none\n", "# none\n  size = 100\n");
}

#[test]
fn a_value_that_others_read_is_pointed_at_and_left() {
    let root = calls("  size = local.size\n", "  size = local.size\n") + "locals { size = 30 }\n";
    let case = grown(&[("main.tf", &root), ("disk/main.tf", DISK)], IN_MODULE);
    assert_eq!(case.place(), "main.tf:9");
    case.refuses("the value at main.tf:9 also decides size of module.logs.aws_ebs_volume.this");
    let own =
        volume("size = var.app.size") + "variable \"app\" { default = { size = 30, sizes = 2 } }\n";
    let beside = |other: &str| grown(&[("main.tf", &own), ("other.tf", other)], VOLUME);
    beside("data \"a\" \"b\" { c = var.app.sizes }").adopts("main.tf", "30", "100");
    for (other, why) in [
        (
            "data \"a\" \"b\" { c = var.app }",
            "also decides c of data.a.b",
        ),
        (
            "provider \"a\" { c = var.app.size }",
            "also decides c of provider.a",
        ),
        (
            "data \"a\" \"b\" { count = var.app.size > 50 ? 1 : 0 }",
            "also decides whether data.a.b[0] exists",
        ),
        (
            "data \"a\" \"b\" { c = max(var.app.size, data.a.c.d) }\ndata \"a\" \"c\" {}",
            "may also decide c of data.a.b, which could not be evaluated",
        ),
    ] {
        beside(other).refuses(&format!("the value at main.tf:4 {why}"));
    }
}

#[test]
fn a_value_that_a_validation_would_reject_is_left() {
    let limited = |most: u32| {
        let rule = format!("{{\n  validation {{ condition = var.size <= {most} }}\n}}");
        let disk = DISK.replace("{ default = 8 }", &rule);
        let root = calls("  size = 20\n", "  size = 30\n");
        grown(&[("main.tf", &root), ("disk/main.tf", &disk)], IN_MODULE)
    };
    limited(100).adopts("main.tf", "30", "100");
    limited(99).refuses("the value at main.tf:7 also decides validation of module.data.var.size");
}

#[test]
fn a_downloaded_module_is_traced_to_its_call_and_never_edited() {
    let case = |size: &str| {
        let manifest = r#"{"Modules": [{"Key": "data", "Dir": ".terraform/modules/data"}]}"#;
        let root = "module \"data\" {\n  source = \"a/disk/aws\"\n  size = 30\n}\n";
        let disk = DISK.replace("size = var.size", &format!("size = {size}"));
        let files = [
            ("main.tf", root),
            (".terraform/modules/modules.json", manifest),
            (".terraform/modules/data/main.tf", &disk),
        ];
        grown(&files, IN_MODULE)
    };
    case("var.size").adopts("main.tf", "30", "100");
    assert_eq!(case("var.size * 2").place(), "main.tf:3");
    case("var.size * 2").refuses("the value at .terraform/modules/data/main.tf:4 is computed");
    assert_eq!(case("9").place(), "main.tf:1");
    case("9").refuses("the value at .terraform/modules/data/main.tf:4 is in a downloaded module");
}

#[test]
fn the_way_that_evaluation_took_is_followed_to_the_entry() {
    const LOCALS: &str = "locals {\n  map = {\n    logs = { size = 20 }\n    data = { size = 30 }\n  }\n  \
        list = [\n    { name = \"logs\", size = 21 },\n    { name = \"data\", size = 31 },\n  ]\n}\n";
    for (each, size, line, old) in [
        ("local.map", "each.value.size", 4, "30"),
        ("local.map", "try(each.value[\"size\"], 8)", 4, "30"),
        (
            "toset(keys(local.map))",
            "local.map[each.key].size",
            4,
            "30",
        ),
        (
            "merge({ data = { size = 1 } }, local.map)",
            "lookup(each.value, \"size\", 8)",
            4,
            "30",
        ),
        (
            "{ for k, v in local.map : k => v.size if v.size > 25 }",
            "each.value",
            4,
            "30",
        ),
        (
            "{ for v in local.list : v.name => v }",
            "coalesce(null, each.value.size)",
            8,
            "31",
        ),
        (
            "{ for v in flatten([[for w in local.list : { n = w.name, s = w.size }]]) : v.n => v }",
            "each.value.s",
            8,
            "31",
        ),
        (
            "{ for v in toset(local.list) : v.name => v }",
            "each.value.size",
            8,
            "31",
        ),
        (
            "{ logs = 0, data = 1 }",
            "element(concat([], local.list), each.value).size",
            8,
            "31",
        ),
    ] {
        let code = volume(&format!("for_each = {each}\n  size = {size}"));
        let case = grown(&[("a.tf", LOCALS), ("main.tf", &code)], KEYED);
        assert_eq!(case.place(), format!("a.tf:{line}"), "{each}");
        case.adopts("a.tf", old, "100");
    }
}

#[test]
fn an_entry_that_takes_a_fallback_gets_a_value_of_its_own() {
    let entries = "for_each = { logs = {}, data = { iops = 1 } }";
    for size in [
        "try(each.value.size, 8)",
        "lookup(each.value, \"size\", 8)",
        "merge({ size = 8 }, each.value).size",
        "can(each.value.size) ? each.value.size : 8",
    ] {
        let code = volume(&format!("{entries}\n  size = {size}"));
        grown(&[("main.tf", &code)], KEYED).adopts("main.tf", "iops = 1", "iops = 1, size = 100");
    }
    grown(
        &[("main.tf", &volume(&format!("{entries}\n  size = 8")))],
        KEYED,
    )
    .refuses("the block at main.tf:1 makes several instances, which share its values");
}

#[test]
fn tags_are_added_together_and_taken_out_where_they_are_written() {
    let disk = "variable \"tags\" { default = {} }\n".to_owned()
        + &volume("tags = merge(var.tags, { Kind = \"disk\" })");
    let case = |data: &str, tags: Json| {
        let root = calls("", data);
        drift(
            &[("main.tf", &root), ("disk/main.tf", &disk)],
            IN_MODULE,
            json!({ "tags": tags }),
        )
    };
    case(
        "  # none\n",
        json!({ "Kind": "disk", "A": "1", "b c": "2" }),
    )
    .adopts(
        "main.tf",
        "# none\n",
        "# none\n  tags = { A = \"1\", \"b c\" = \"2\" }\n",
    );
    case(
        "  tags = { A = \"1\", B = \"2\" }\n",
        json!({ "Kind": "disk", "B": "2" }),
    )
    .adopts("main.tf", "A = \"1\", ", "");
}

#[test]
fn a_default_tag_is_pointed_at_and_overridden_for_the_one_resource() {
    let provider = "provider \"aws\" {\n  default_tags {\n    tags = { Team = \"shop\" }\n  }\n}\n";
    let scenario = |live: Json| {
        Scenario::new(&volume("size = 8"))
            .file("aws.tf", provider)
            .applied(
                VOLUME,
                json!({ "id": "vol-1", "tags_all": { "Team": "shop" } }),
            )
            .aws(Kind::Volume, json!({ "id": "vol-1", "tags": live }))
    };
    let outcome = |live| {
        let finding = scenario(live).analysis().findings.remove(0);
        let adopts = finding
            .fixes
            .iter()
            .any(|it| it.remedy == Remedy::AdoptValues);
        (finding.place.unwrap().to_string(), adopts)
    };
    assert_eq!(
        outcome(json!({ "Team": "data" })),
        ("aws.tf:3".to_owned(), true)
    );
    assert_eq!(outcome(json!({})), ("aws.tf:3".to_owned(), false));
}

#[test]
fn a_list_is_changed_in_the_part_that_the_user_gave() {
    let code = |given: &str| {
        format!(
            "locals {{\n  common = [\"sg-a\"]\n  own = {given}\n}}\ndata \"a\" \"b\" {{ c = local.common }}\n\
             resource \"aws_lb\" \"a\" {{ security_groups = concat(local.common, local.own) }}\n"
        )
    };
    let case = |given, live: Json| {
        drift(
            &[("main.tf", &code(given))],
            "aws_lb.a",
            json!({ "security_groups": live }),
        )
    };
    case("[]", json!(["sg-a", "sg-c"])).adopts("main.tf", "[]", "[\"sg-c\"]");
    case("[\"sg-b\"]", json!(["sg-a", "sg-c"])).adopts("main.tf", "sg-b", "sg-c");
    assert!(case("[\"sg-b\"]", json!(["sg-b"])).fix().is_err());
}

#[test]
fn a_variable_is_adopted_in_the_file_that_decides_it() {
    let code = volume("for_each = var.disks\n  size = each.value") + "variable \"disks\" {}\n";
    for (file, text) in [
        (
            "terraform.tfvars",
            "\u{feff}disks = {\r\n  logs = 20\r\n  data = 30\r\n}\r\n",
        ),
        (
            "a.auto.tfvars.json",
            "{\"disks\": {\n  \"logs\": 20,\n  \"data\": 30\n}}\n",
        ),
    ] {
        let case = grown(&[("main.tf", &code), (file, text)], KEYED);
        assert_eq!(case.place(), format!("{file}:3"));
        case.adopts(file, "30", "100");
    }
}

fn from_document(function: &str, file: &str, text: &str, live: Json) -> Drift {
    let each = format!("for_each = {function}(file(\"{file}\")).disks");
    let code = volume(&format!(
        "{each}\n  size = try(each.value.size, 8)\n  tags = try(each.value.tags, {{}})"
    ));
    drift(&[("main.tf", &code), (file, text)], KEYED, live)
}

#[test]
fn json_is_edited_in_its_own_layout() {
    let text = "{\"key\": \"canary\", \"disks\": {\n  \"logs\": {},\n  \"data\": {\n    \"size\": 30,\n    \"tags\": {\"A\": \"1\", \"B\": \"2\"}\n  }\n}}";
    for (live, old, new) in [
        (json!({ "size": 100 }), "30", "100"),
        (json!({ "tags": { "A": "1" } }), ", \"B\": \"2\"", ""),
        (
            json!({ "tags": { "A": "1", "B": "2", "C": "${\"}" } }),
            "\"2\"",
            r#""2", "C": "${\"}""#,
        ),
    ] {
        let fix = from_document("jsondecode", "d.json", text, live).adopts("d.json", old, new);
        assert!(!format!("{:?}", fix.steps).contains("canary"));
    }
}

#[test]
fn yaml_is_edited_in_its_own_layout() {
    let text = "# canary\nbase: &base\n  size: 20\ndisks:\n  logs:\n    <<: *base\n  data:\n    size: &s 30 # canary\n    \
        tags:\n      A: one\n      B: 'two'  # canary\nkey: canary\n";
    let tags = |more: Json| json!({ "tags": more });
    for (live, old, new) in [
        (json!({ "size": 100 }), "30", "100"),
        (
            tags(json!({ "A": "t3.large", "B": "two" })),
            "one",
            "t3.large",
        ),
        (tags(json!({ "A": "no", "B": "two" })), "one", "\"no\""),
        (
            tags(json!({ "A": "one", "B": "a: b" })),
            "'two'",
            "\"a: b\"",
        ),
        (tags(json!({ "B": "two" })), "      A: one\n", ""),
        (
            tags(json!({ "A": "one", "B": "two", "C": "007" })),
            "\nkey",
            "\n      C: \"007\"\nkey",
        ),
    ] {
        for saved in [
            |text: &str| text.to_owned(),
            |text: &str| text.replace('\n', "\r\n"),
        ] {
            let case = from_document("yamldecode", "d.yaml", &saved(text), live.clone());
            let fix = case.adopts("d.yaml", &saved(old), &saved(new));
            assert!(!format!("{:?}", fix.steps).contains("canary"));
        }
    }
    assert_eq!(
        from_document("yamldecode", "d.yaml", text, json!({ "size": 100 })).place(),
        "d.yaml:8"
    );
    let merged = text.replace("size: &s 30", "<<: *base");
    let fix = from_document("yamldecode", "d.yaml", &merged, json!({ "size": 100 })).adopts(
        "d.yaml",
        "    tags:",
        "    size: 100\n    tags:",
    );
    assert!(!asks(&fix));
}

#[test]
fn a_yaml_list_gains_and_loses_members() {
    let code = "resource \"aws_lb\" \"a\" { security_groups = yamldecode(file(\"g.yml\")).groups }";
    for (text, live, old, new) in [
        (
            "groups:\n- sg-a # first\n",
            json!(["sg-a", "sg-b"]),
            "first",
            "first\n- sg-b",
        ),
        (
            "groups:\n  - sg-a\n  - sg-b\n",
            json!(["sg-b", "sg-c"]),
            "sg-a\n  - sg-b",
            "sg-b\n  - sg-c",
        ),
        (
            "groups: [\"sg-a\"]\n",
            json!(["sg-a", "sg-b"]),
            "]",
            ", \"sg-b\"]",
        ),
        ("groups: []\n", json!(["sg-a"]), "[]", "[\"sg-a\"]"),
    ] {
        let live = json!({ "security_groups": live });
        drift(&[("main.tf", code), ("g.yml", text)], "aws_lb.a", live).adopts("g.yml", old, new);
    }
}

fn sized_by(size: &str, more: Files) -> Drift {
    let code = volume(&format!("size = {size}"));
    let sizes = "locals {\n  env = terraform.workspace\n  sizes = { prod = 30, staging = 20 }\n}\n";
    grown(
        &[&[("main.tf", code.as_str()), ("a.tf", sizes)], more].concat(),
        VOLUME,
    )
    .in_prod()
}

#[test]
fn what_the_workspace_selects_is_adopted_unasked_and_leaves_the_other_in_sync() {
    let documents = [
        ("prod.json", "{\"size\": 30}"),
        ("staging.json", "{\"size\": 20}"),
    ];
    for (size, file, old, new) in [
        ("local.sizes[terraform.workspace]", "a.tf", "30", "100"),
        ("lookup(local.sizes, local.env, 8)", "a.tf", "30", "100"),
        (
            "lookup({ staging = 20 }, local.env, 8)",
            "main.tf",
            "20",
            "20, prod = 100",
        ),
        ("local.env == \"prod\" ? 30 : 20", "main.tf", "30", "100"),
        (
            "jsondecode(file(\"${local.env}.json\")).size",
            "prod.json",
            "30",
            "100",
        ),
    ] {
        let case = sized_by(size, &documents);
        let fix = case.adopts(file, old, new);
        assert!(!asks(&fix), "{size}");
        let staging = case.applied(&case.edited(&fix), "staging", &json!({}));
        assert_eq!(case.codes(&staging), [""; 0], "{size}");
    }
}

#[test]
fn what_another_workspace_may_read_too_asks() {
    let documents = [
        ("prod.json", "{\"size\": 30}"),
        ("../all.json", "{\"prod\": 30}"),
    ];
    for size in [
        "local.sizes.prod",
        "lookup(local.sizes, local.env, local.sizes.prod)",
        "local.env == \"staging\" ? 20 : 30",
        "local.env == \"prod\" ? local.sizes.prod : 20",
        "merge(jsondecode(file(\"prod.json\")), jsondecode(file(\"${local.env}.json\"))).size",
        "jsondecode(file(fileexists(\"${local.env}.json\") ? \"${local.env}.json\" : \"prod.json\")).size",
        "try(jsondecode(file(\"${local.env}.json\")), jsondecode(file(\"prod.json\"))).size",
        "jsondecode(file(\"../all.json\"))[local.env]",
    ] {
        assert!(asks(&sized_by(size, &documents).fix().unwrap()), "{size}");
    }
}

#[test]
fn an_author_s_own_stars_are_no_secret() {
    let code = volume("tags = { Card = \"**** 12\" }");
    drift(
        &[("main.tf", &code)],
        VOLUME,
        json!({ "tags": { "Card": "none" } }),
    )
    .adopts("main.tf", "**** 12", "none");
}

#[test]
fn a_finding_about_a_whole_instance_points_at_its_entry() {
    let code = volume("for_each = local.disks")
        + "locals {\n  disks = {\n    data = {\n      size = 1\n    }\n  }\n}\n";
    let scenario = Scenario::new(&code).stored(KEYED, json!({ "id": "vol-1" }));
    let finding = scenario.analysis().findings.remove(0);
    assert_eq!(finding.rule.code, "deleted-in-aws");
    assert_eq!(finding.place.unwrap().to_string(), "main.tf:6");
}
