//! Ways to damage a file: as bytes, as JSON, and as the words of HCL.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use regex::Regex;
use serde_json::{Value as Json, json};

const ODD_BYTES: [&str; 24] = [
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    "(",
    ",",
    ".",
    "-",
    "0",
    "e9",
    "\n",
    "\r\n",
    "\0",
    "é",
    "e\u{301}",
    "\u{feff}",
    "${",
    "%{",
    "<<-E\n",
    "/*",
    "[*]",
    "99999999999999999999",
];
const ODD_WORDS: [&str; 24] = [
    "",
    "null",
    "[]",
    "{}",
    "-1",
    "1e300",
    "\"é\"",
    "\"\"",
    "count",
    "for_each",
    "dynamic",
    "lifecycle",
    "each.key",
    "(1)",
    "\"${x}\"",
    "[[null], { a = [] }][*].a",
    "<<-E\r\n  é${1}\r\n  E\r\n",
    "\"%{ for x in [1] ~}${x}%{ endfor }\"",
    "{ for k, v in { a = 1 } : v => k... if true }",
    "sensitive(\"é\")",
    "cidrsubnet(\"::/0\", 128, 1)",
    "format(\"%03d%\", 1)",
    "substr(\"é\", -9, 9)",
    "regexall(\"(a)|\", \"é\")",
];
static ODD_VALUES: LazyLock<Json> = LazyLock::new(|| {
    json!([
        null, true, "", -1, 0, 0.5, 65536, 1e300, u64::MAX, i64::MAX, i64::MIN, [], {}, [{}], [null, [1]],
        "é[\".", "arn:é", "::/999", "9999-12-30T00:00:00Z", { "$unknown": "" }, { "$secret": "é" }
    ])
});
static WORDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"\n]*"|[A-Za-z0-9_.]+"#).unwrap());

/// The random choices of one damage.
#[derive(Clone, Debug)]
pub struct Mutation {
    /// A way down a document. Its first step is a place in flat text.
    path: Vec<Index>,
    kind: Index,
    other: Index,
}

/// Damage of both kinds. Most cases leave the bytes alone, since few files survive that.
#[derive(Clone, Debug)]
pub struct Damage {
    structure: Vec<Mutation>,
    bytes: Vec<Mutation>,
}

pub fn damage(most: usize) -> impl Strategy<Value = Damage> {
    let mutations = |count| {
        let choices = (
            prop::collection::vec(any::<Index>(), 3..12),
            any::<(Index, Index)>(),
        );
        let mutation = choices.prop_map(|(path, (kind, other))| Mutation { path, kind, other });
        prop::collection::vec(mutation, count)
    };
    prop_oneof![
        2 => (mutations(1..most), mutations(0..1)),
        1 => (mutations(0..2), mutations(1..4)),
    ]
    .prop_map(|(structure, bytes)| Damage { structure, bytes })
}

fn weight(node: &Json) -> usize {
    match node {
        Json::Array(items) => 1 + items.iter().map(weight).sum::<usize>(),
        Json::Object(map) => 1 + map.values().map(weight).sum::<usize>(),
        _ => 1,
    }
}

impl Mutation {
    fn apply_to_bytes(&self, bytes: &mut Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        let at = self.path[0].index(bytes.len());
        let stretch = |start: usize| start..bytes.len().min(start + 1 + self.path[1].index(80));
        let (here, elsewhere) = (stretch(at), stretch(self.other.index(bytes.len())));
        match self.kind.index(8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(here)),
            2 => drop(bytes.splice(at..at, bytes[elsewhere].to_vec())),
            3 | 4 => bytes[at] ^= 1 << self.other.index(8),
            _ => drop(bytes.splice(at..at, self.other.get(&ODD_BYTES).bytes())),
        }
    }

    /// Follows the path down the document, and changes what is there.
    fn apply_to_json(&self, node: &mut Json, path: &[Index]) {
        match (node, path) {
            (Json::Array(items), [pick]) if !items.is_empty() => match self.kind.index(3) {
                0 => drop(items.remove(pick.index(items.len()))),
                1 => items.push(pick.get(items).clone()),
                _ => items.reverse(),
            },
            (Json::Object(map), [pick]) if !map.is_empty() => {
                let keys: Vec<_> = map.keys().cloned().collect();
                let taken = map.remove(pick.get(&keys)).unwrap();
                if self.kind.index(2) == 0 {
                    map.insert(self.other.get(&keys).clone(), taken);
                }
            }
            (Json::Array(items), [pick, rest @ ..]) if !items.is_empty() => {
                self.apply_to_json(pick.get_mut(items), rest);
            }
            (Json::Object(map), [pick, rest @ ..]) if !map.is_empty() => {
                // Most of what matters is in the heaviest branch.
                let weighted: Vec<_> = map
                    .iter()
                    .flat_map(|(key, child)| vec![key; 1 + weight(child) / 3])
                    .collect();
                let key = (*pick.get(&weighted)).clone();
                self.apply_to_json(&mut map[&key], rest);
            }
            // A typed reader refuses another type, so most strings stay strings.
            (Json::String(text), _) if self.path[2].index(4) > 0 => {
                let mut bytes = text.clone().into_bytes();
                self.apply_to_bytes(&mut bytes);
                *text = String::from_utf8_lossy(&bytes).into_owned();
            }
            (Json::Bool(flag), _) if self.path[2].index(4) > 0 => *flag = !*flag,
            (node, _) => *node = self.other.get(ODD_VALUES.as_array().unwrap()).clone(),
        }
    }

    fn apply_to_words(&self, text: &mut String) {
        let words: Vec<_> = WORDS.find_iter(text).collect();
        if words.is_empty() {
            return;
        }
        // Values are where any expression may stand, so those edits reach the evaluator.
        let values: Vec<_> = words
            .iter()
            .filter(|word| text[..word.start()].ends_with("= "))
            .collect();
        let word = if values.is_empty() || self.path[1].index(4) == 0 {
            self.path[0].get(&words)
        } else {
            *self.path[0].get(&values)
        };
        let replacement = match self.kind.index(2) {
            0 => self.other.get(&words).as_str(),
            _ => self.other.get(&ODD_WORDS),
        };
        *text = [&text[..word.start()], replacement, &text[word.end()..]].concat();
    }
}

impl Damage {
    pub fn of_bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for mutation in &self.bytes {
            mutation.apply_to_bytes(&mut bytes);
        }
        bytes
    }

    pub fn of_json(&self, bytes: &[u8]) -> Vec<u8> {
        let mut document: Json = serde_json::from_slice(bytes).unwrap();
        for mutation in &self.structure {
            mutation.apply_to_json(&mut document, &mutation.path);
        }
        self.of_bytes(document.to_string().into_bytes())
    }

    pub fn of_hcl(&self, text: &str) -> Vec<u8> {
        let mut text = text.to_owned();
        for mutation in &self.structure {
            mutation.apply_to_words(&mut text);
        }
        self.of_bytes(text.into_bytes())
    }
}
