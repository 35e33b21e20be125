//! The evaluator against Terraform itself. `tests/fixtures/language` holds expressions with the answers that it gave.

mod console;
mod plans;
mod random;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::{Map, Secrets};
use driftscope_terraform::eval::{Evaluator, Inputs, Reading, World};
use driftscope_terraform::hcl::{Config, Files, Node, Whereabouts};
use driftscope_testkit::in_project;

/// What the expressions may read.
const FILES: &[(&str, &[u8])] = &[
    ("note.txt", b"caf\xc3\xa9\n"),
    (
        "saved.yaml",
        b"\xef\xbb\xbfa:\r\n  - 1 # one\r\nb: |\r\n  x\r\n  y\r\n",
    ),
    ("code.zip", b"PK\x03\x04\xff\xfe\x00"),
    ("value.tftpl", b"${n}"),
    (
        "list.tftpl",
        b"a\n  %{~ for k, v in n ~}\n\n  ${k} = ${upper(v)} \\n\r\n%{ endfor ~}\n$${z}",
    ),
    ("d/.hidden.txt", b""),
    ("d/a.json", b"{}"),
    ("d/e/b.txt", b""),
];

struct Folder(PathBuf);

impl Files for Folder {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        let text = std::fs::read_to_string(self.0.join(file));
        text.map(Arc::from).map_err(|error| error.to_string())
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let entries = self.0.join(directory).read_dir().into_iter().flatten();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn bytes(&self, file: &str) -> Result<Arc<[u8]>, String> {
        Ok(std::fs::read(self.0.join(file)).unwrap().into())
    }

    fn look(&self, path: &str) -> Option<Node> {
        Some(match self.0.join(path).metadata() {
            Ok(found) if found.is_dir() => Node::Folder(self.list(path).into()),
            Ok(_) => Node::File,
            Err(_) => Node::Missing,
        })
    }

    fn whereabouts(&self) -> Whereabouts {
        Whereabouts {
            root: self.0.canonicalize().unwrap().to_str().map(str::to_owned),
            home: std::env::var("HOME").ok(),
        }
    }
}

/// A root module whose `local.eN` is the answer to each expression, in a form that the console prints on one line.
fn module_of(name: &str, expressions: &[String]) -> Folder {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if root.exists() {
        std::fs::remove_dir_all(&root).unwrap();
    }
    std::fs::create_dir_all(root.join("d/e")).unwrap();
    for (file, bytes) in FILES {
        std::fs::write(root.join(file), bytes).unwrap();
    }
    let answers = expressions.iter().map(|expression| {
        let json = format!(
            "try(jsonencode({}\n), \"error\")",
            expression.replace('⏎', "\n")
        );
        format!("nonsensitive(sensitive(base64encode({json}))),\n")
    });
    let all = String::from_iter(answers);
    let text = format!(
        "locals {{\ntemplate = \"a-$${{n}}\"\nall = [\n{all}]\n}}\noutput \"all\" {{ value = local.all }}\n"
    );
    std::fs::write(root.join("main.tf"), text).unwrap();
    Folder(root)
}

/// JSON, `error` or `unknown`.
fn answer(encoded: Option<&str>) -> String {
    let decoded = encoded.map(|text| BASE64_STANDARD.decode(text).unwrap());
    decoded.map_or("unknown".to_owned(), |bytes| {
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

fn our_answers(folder: &Folder) -> Vec<String> {
    let config = Config::load(folder);
    assert_eq!(config.problems, [""; 0]);
    let inputs = Inputs {
        config: &config,
        files: folder,
        variables: &Map::new(),
        workspace: "default",
        reading: Reading::Clear(&Secrets::default()),
    };
    let (all, _) = Evaluator::new(inputs, &World::new()).root_output("all");
    all.items()
        .iter()
        .map(|encoded| answer(encoded.some_text()))
        .collect()
}

/// The expressions of a table, and their answers. `⏎` stands for a line break.
fn table(name: &str) -> (Vec<String>, Vec<String>) {
    let text = std::fs::read_to_string(in_project(&format!("tests/fixtures/language/{name}.txt")))
        .unwrap();
    let cases = text
        .lines()
        .map(|line| line.rsplit_once("  ==>  ").unwrap());
    cases
        .map(|(expression, answer)| (expression.to_owned(), answer.to_owned()))
        .unzip()
}

fn assert_same(expressions: &[String], expected: &[String], found: &[String]) {
    assert_eq!([expected.len(), found.len()], [expressions.len(); 2]);
    let mut wrong: Vec<_> = (expressions.iter().zip(expected).zip(found))
        .filter(|((_, expected), found)| expected != found)
        .map(|((expression, expected), found)| {
            format!("{expression}\n    is {expected:.300}\n   not {found:.300}\n")
        })
        .collect();
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} differ:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(60)].concat()
    );
}

#[test]
fn expressions_have_the_recorded_answers() {
    for name in ["terraform", "tofu", "providers"] {
        let (expressions, expected) = table(name);
        assert_same(
            &expressions,
            &expected,
            &our_answers(&module_of(name, &expressions)),
        );
    }
}
