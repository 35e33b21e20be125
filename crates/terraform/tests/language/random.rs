//! Seeded random expressions, from the rules in `grammar.txt`.

use std::collections::{BTreeMap, BTreeSet};

use driftscope_testkit::{in_project, seeded};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

const DEPTH: usize = 3;
/// The kinds that stand for a whole expression, and so for each other now and then.
const VALUES: [&str; 5] = ["S", "N", "B", "L", "M"];

struct Generator<'a> {
    rules: BTreeMap<&'a str, Vec<&'a str>>,
    runner: TestRunner,
}

impl Generator<'_> {
    fn below(&mut self, limit: usize) -> usize {
        (0..limit).new_tree(&mut self.runner).unwrap().current()
    }

    /// A rule for a capital letter builds on others. Its small letter has the plain values of the same kind.
    fn expand(&mut self, kind: &str, depth: usize) -> String {
        let is_swapped = kind == "A" || VALUES.contains(&kind) && self.below(25) == 0;
        let mut kind = if is_swapped {
            VALUES[self.below(VALUES.len())]
        } else {
            kind
        }
        .to_owned();
        if depth == 0 || depth < DEPTH && self.below(3) == 0 {
            kind.make_ascii_lowercase();
        }
        let choice = self.below(self.rules[&*kind].len());
        let mut pieces = self.rules[&*kind][choice].split('@');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            text += &self.expand(&piece[..1], depth.saturating_sub(1));
            text += &piece[1..];
        }
        text
    }
}

/// So many different ones. `PROPTEST_CASES` asks for more.
pub fn expressions(count: u32) -> Vec<String> {
    let grammar =
        std::fs::read_to_string(in_project("tests/fixtures/language/grammar.txt")).unwrap();
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for (kind, choices) in grammar.lines().filter_map(|line| line.split_once(": ")) {
        rules.entry(kind).or_default().extend(choices.split(" ¦ "));
    }
    let mut generator = Generator {
        rules,
        runner: TestRunner::new(seeded(count)),
    };
    let mut expressions = BTreeSet::new();
    while expressions.len() < generator.runner.config().cases as usize {
        expressions.insert(generator.expand("A", DEPTH));
    }
    expressions.into_iter().collect()
}
