//! What a fix would do, in words: for a terminal, and as Markdown for a change ticket.

use std::fmt::Write;

use driftscope_model::text::{count, printable, printable_lines};

use crate::fix::consent::Risk;
use crate::fix::{Operation, Step};
use crate::report::markdown::{escape, fenced};

pub fn risks(steps: &[Step]) -> Vec<&Risk> {
    steps
        .iter()
        .flat_map(|step| &step.risks)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// The step's commands, or its diff.
pub fn exact(step: &Step) -> String {
    match &step.action {
        Operation::Edit(edit) => printable_lines(edit.diff.trim_end()),
        _ => step
            .commands
            .iter()
            .map(|command| printable(command))
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

/// The needless destroys that are still in the plan before the step at `index`.
pub fn needless_destroys(steps: &[Step], index: usize) -> usize {
    steps.iter().skip(index).map(|step| step.spares).sum()
}

pub fn text(title: &str, steps: &[Step], notes: &[String]) -> String {
    let mut out = format!("{}\n", printable(title));
    for (index, step) in steps.iter().enumerate() {
        let _ = writeln!(
            out,
            "\n{}. {}{}",
            index + 1,
            printable(&step.title),
            if step.is_final() {
                " (cannot be undone)"
            } else {
                ""
            }
        );
        for line in exact(step).lines() {
            let _ = writeln!(out, "   {line}");
        }
        if step.cuts {
            let _ = writeln!(out, "   Traffic: {}", printable(&step.traffic));
        }
    }
    let lines: Vec<_> = notes
        .iter()
        .cloned()
        .chain(
            risks(steps)
                .iter()
                .map(|risk| format!("Needs {}: it {}.", risk.flag(), risk.describe())),
        )
        .collect();
    out + if lines.is_empty() { "" } else { "\n" }
        + &lines
            .iter()
            .map(|line| printable(line) + "\n")
            .collect::<String>()
}

pub fn markdown(title: &str, steps: &[Step], notes: &[String]) -> String {
    let mut out = format!(
        "# {}\n\n{}. Run the commands in order, in one shell, from the Terraform directory.\n",
        escape(title),
        count(steps.len(), "step")
    );
    let lines: Vec<_> = notes
        .iter()
        .cloned()
        .chain(
            risks(steps)
                .iter()
                .map(|risk| format!("Needs consent ({}): it {}.", risk.flag(), risk.describe())),
        )
        .collect();
    out += &(if lines.is_empty() { "" } else { "\n" }.to_owned()
        + &lines
            .iter()
            .map(|line| format!("- {}\n", escape(line)))
            .collect::<String>());
    for (index, step) in steps.iter().enumerate() {
        let _ = write!(out, "\n## {}. {}\n\n", index + 1, escape(&step.title));
        let undo = if step.is_final() {
            format!("**{}**", step.how_undone())
        } else {
            escape(&step.how_undone())
        };
        let _ = write!(
            out,
            "- Why now: {}\n- Traffic: {}\n- Undo: {undo}\n",
            escape(&step.why),
            escape(&step.traffic)
        );
        if step.spares > 0 {
            let _ = writeln!(
                out,
                "- Needless destroys: {} → {}",
                needless_destroys(steps, index),
                needless_destroys(steps, index + 1)
            );
        }
        let _ = write!(
            out,
            "\n{}",
            fenced(
                if matches!(step.action, Operation::Edit(_)) {
                    "diff"
                } else {
                    "sh"
                },
                &exact(step)
            )
        );
    }
    out
}
