//! Each rule's own text: for `explain`, and as the rule reference.

use crate::rules::{RULES, Rule};

pub fn index() -> String {
    RULES
        .iter()
        .map(|rule| format!("{:28}{}\n", rule.code, rule.title))
        .collect::<String>()
        + "\n`driftscope explain CODE` says more.\n"
}

pub fn one(rule: &Rule) -> String {
    let paragraphs = [
        format!("{}: {}", rule.code, rule.title),
        rule.explanation.to_owned(),
        format!("Not reported: {}", rule.silent),
        format!("What to do: {}", rule.advice),
    ];
    paragraphs
        .map(|paragraph| textwrap::fill(&paragraph, 80))
        .join("\n\n")
        + "\n"
}

pub fn reference() -> String {
    let section = |rule: &&Rule| {
        let paragraphs = [
            format!("**{}.** {}", rule.title, rule.explanation),
            format!("Not reported: {}", rule.silent),
            format!("What to do: {}", rule.advice),
        ];
        format!(
            "\n## {}\n\n{}\n",
            rule.code,
            paragraphs
                .map(|paragraph| textwrap::fill(
                    &paragraph,
                    textwrap::Options::new(130)
                        .word_splitter(textwrap::WordSplitter::NoHyphenation)
                ))
                .join("\n\n")
        )
    };
    "# Rules\n\nMade by `driftscope explain --markdown`; the text is in `src/rules/`.\n".to_owned()
        + &RULES.iter().map(section).collect::<String>()
}
