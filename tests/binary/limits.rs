//! Input past every limit, under a cap on memory and processor time.

use std::io::Write;

use crate::stage::{BINARY, Outcome, Stage};

fn capped(stage: &Stage, options: &[&str]) -> Outcome {
    // macOS cannot cap memory.
    let script = "ulimit -d 1500000 2>/dev/null; ulimit -t 120; exec \"$0\" audit --no-who --format json \"$@\"";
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
