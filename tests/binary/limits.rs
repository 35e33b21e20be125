//! Input past every limit, under a cap on memory and processor time.

use std::io::Write;

use crate::stage::{BINARY, Outcome, Stage};

fn capped(stage: &Stage, options: &[&str]) -> Outcome {
    // macOS cannot cap memory.
    let script = "ulimit -v 2000000 2>/dev/null; ulimit -t 120; exec \"$0\" audit --no-who --format json \"$@\"";
    Outcome::of(
        stage
            .program("/bin/sh")
            .args(["-c", script, BINARY])
            .args(options),
    )
}

fn with_config(text: &str) -> Stage {
    let stage = Stage::empty();
    stage.write("terraform.tfstate", r#"{"version": 4, "resources": []}"#);
    stage.write("main.tf", text);
    stage
}

fn notices(stage: &Stage) -> String {
    capped(stage, &[]).json()["notices"].to_string()
}

#[test]
fn deep_hcl_is_left_out() {
    let deep =
        |open: &str, close: &str| format!("{}1{}", open.repeat(200_000), close.repeat(200_000));
    let values = [
        ("[", "]"),
        ("(", ")"),
        ("{a=", "}"),
        ("f(", ")"),
        ("\"${", "}\""),
        ("-", ""),
        ("!", ""),
        ("1+", ""),
        ("a?b:", ""),
        ("a||", ""),
        ("", "[*]"),
        ("", ".*"),
        ("", "[0]"),
        ("", " .a"),
    ];
    let templates = [
        format!("\"{}\"", deep("%{if a}", "%{endif}")),
        format!("<<E\n${{{}}}\nE", deep("[", "]")),
    ];
    let files = values
        .map(|(open, close)| deep(open, close))
        .into_iter()
        .chain(templates)
        .map(|value| format!("locals {{\nx = {value}\n}}\n"));
    for text in files.chain([deep("a {\n", "\n}").replace('1', "")]) {
        let notices = capped(&with_config(&text), &[]).json()["notices"].to_string();
        assert!(
            notices.contains("main.tf was left out")
                && (notices.contains("limit of") || notices.contains("at most")),
            "{}: {notices}",
            &text[..30]
        );
    }
}

#[test]
fn cycles_and_vast_values_are_unknown() {
    let doubling: String = (1..60)
        .map(|n| {
            format!(
                "l{n} = [local.l{0}, local.l{0}]\ns{n} = \"${{local.s{0}}}${{local.s{0}}}\"\n",
                n - 1
            )
        })
        .collect();
    let stage = with_config(&format!(
        r#"locals {{
             a = local.b
             b = local.a
             l0 = 1
             s0 = "x"
             {doubling}
           }}
           module "again" {{ source = "./" }}
           resource "aws_vpc" "many" {{ count = 1000000000000 }}
           resource "aws_vpc" "one" {{
             a = local.a
             b = range(1000000000000)
             c = [for i in range(1000) : [for j in range(1000) : [for k in range(1000) : k]]]
             d = flatten(local.l59)
             e = local.s59
             f = format("%999999999999s", "x")
             g = setproduct(range(1000), range(1000), range(1000))
           }}"#
    ));
    let report = capped(&stage, &[]).json();
    assert!(report["notices"].to_string().contains("it calls itself"));
    assert_eq!(report["resources"].as_array().unwrap().len(), 1);
}

#[test]
fn modules_that_multiply_stop_at_the_limit() {
    let stage = with_config("");
    for depth in 0..30 {
        let calls = ["a", "b"]
            .map(|name| format!("module \"{name}\" {{\nsource = \"./m\"\ncount = 1000\n}}\n"));
        stage.write(&format!("{}main.tf", "m/".repeat(depth)), calls.concat());
    }
    assert!(
        capped(&stage, &[]).json()["notices"]
            .to_string()
            .contains("limit")
    );
}

#[test]
fn deep_or_huge_json_is_refused() {
    let stage = with_config("");
    stage.write("deep", format!("{{\"resources\": {}", "[".repeat(100_000)));
    std::fs::File::create(stage.directory.join("huge"))
        .unwrap()
        .set_len(8 << 30)
        .unwrap();
    for option in ["--state", "--plan"] {
        capped(&stage, &[option, "deep"]).assert_refused(&["deep", "limit of 128"]);
        capped(&stage, &[option, "huge"]).assert_refused(&["huge", "limit of 512 MiB"]);
    }
    stage.write(
        "main.tf.json",
        format!("{{\"locals\": {{\"x\": {}", "[".repeat(100_000)),
    );
    assert!(
        capped(&stage, &[]).json()["notices"]
            .to_string()
            .contains("main.tf.json was left out")
    );
}

#[test]
fn a_snapshot_that_unpacks_to_gigabytes_is_refused() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&vec![b' '; 4 << 20]).unwrap();
    let stage = Stage::empty();
    stage.write("bomb", packer.finish().unwrap().repeat(1000));
    capped(&stage, &["--snapshot", "bomb"]).assert_refused(&["bomb", "limit of 512 MiB"]);
}

#[test]
fn a_vast_list_is_left_out() {
    let list = format!("[{}1]", "1,".repeat(15_000_000));
    let stage = with_config(&format!("locals {{\nx = {list}\n}}\n"));
    stage.write("more.tf.json", format!(r#"{{"locals": {{"y": {list}}}}}"#));
    let notices = notices(&stage);
    for words in [
        "main.tf was left out: line 2: it holds more names and values than the limit",
        "more.tf.json was left out: it holds more values than the limit",
    ] {
        assert!(notices.contains(words), "{notices}");
    }
}

#[test]
fn a_multitude_of_tiny_values_is_refused() {
    let stage = with_config("");
    let objects = r#"{"a":1},"#.repeat(7_000_000);
    stage.write(
        "tiny",
        format!(r#"{{"format_version": 1, "resources": [{objects}1]}}"#),
    );
    for option in ["--state", "--plan", "--snapshot"] {
        capped(&stage, &[option, "tiny"]).assert_refused(&["tiny", "more values than the limit"]);
    }
}

#[test]
fn state_that_multiplies_is_refused() {
    let stage = with_config("");
    for (name, instances, words) in [
        ("a".to_owned(), 250_000, "more instances than the limit"),
        ("a".repeat(1 << 20), 10_000, "longer than the limit"),
    ] {
        let instances = vec!["{}"; instances].join(",");
        let resource = format!(r#"{{"type": "t", "name": "{name}", "instances": [{instances}]}}"#);
        stage.write(
            "many",
            format!(r#"{{"version": 4, "resources": [{resource}]}}"#),
        );
        capped(&stage, &["--state", "many"]).assert_refused(&["many", words]);
    }
}

#[test]
fn what_count_multiplies_stops_at_the_limit() {
    let large = "x".repeat(1 << 20);
    for value in [
        "local.large".to_owned(),
        "\"${count.index}${local.large}\"".to_owned(),
        "{ (local.large) = 1 }".to_owned(),
        "regex(\"(a{50}){50}${count.index}\", \"a\")".to_owned(),
        "regexall(\"x\", local.large)".to_owned(),
        "format(\"%60000000s%z\", count.index)".to_owned(),
    ] {
        let stage = with_config(&format!(
            "locals {{\nlarge = \"{large}\"\n}}\nresource \"aws_vpc\" \"a\" {{\ncount = 50000\nx = {value}\n}}\n"
        ));
        let notices = notices(&stage);
        assert!(notices.contains("past the limit"), "{value}: {notices}");
    }
}

#[test]
fn ten_thousand_resources_are_within_every_limit() {
    let stage = with_config(
        r#"resource "aws_instance" "web" {
             count     = 10000
             ami       = regex("^ami-\\w+$", "ami-1")
             user_data = templatefile("boot.sh", { n = count.index })
             tags      = merge({ Team = "shop" }, { Name = format("web-%05d", count.index) })
           }"#,
    );
    stage.write("boot.sh", format!("{}${{n}}", "echo\n".repeat(1500)));
    let report = capped(&stage, &[]).json();
    assert!(!report["notices"].to_string().contains("limit"));
    assert_eq!(report["resources"].as_array().unwrap().len(), 10_000);
}

#[test]
fn only_a_pipe_that_the_user_names_is_read() {
    let stage = with_config(
        r#"variable "n" {}
           resource "aws_vpc" "a" {
             count = var.n
             a     = file("pipe")
             b     = templatefile("/dev/zero", {})
           }"#,
    );
    stage.write(".terraform/modules/other", "");
    let pipes = [
        "pipe",
        ".terraform.lock.hcl",
        ".terraform/environment",
        ".terraform/terraform.tfstate",
        ".terraform/modules/modules.json",
    ];
    assert_eq!(
        Outcome::of(stage.program("/usr/bin/mkfifo").args(pipes)).code,
        0
    );
    let script = r#"exec "$0" audit --no-who --format json --state <(echo '{"version": 4, "resources": []}') \
        --var-file /dev/null --var-file <(echo n = 2)"#;
    let report = Outcome::of(stage.program("/bin/bash").args(["-c", script, BINARY])).json();
    assert_eq!(report["resources"].as_array().unwrap().len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn too_little_address_space_is_named() {
    let stage = Stage::empty();
    let within = |kibibytes: &str| {
        let script = format!("ulimit -v {kibibytes}; exec \"$0\" explain");
        Outcome::of(stage.program("/bin/sh").args(["-c", &script, BINARY]))
    };
    within("400000").assert_refused(&["address space", "ulimit -v"]);
    assert_eq!(within("1000000").code, 0);
}
