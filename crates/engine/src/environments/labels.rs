//! What a file's name says about the environment that it is for.

use std::collections::BTreeSet;

/// These say what sort of file it is, and not whose.
const PLAIN: [&str; 20] = [
    "backend",
    "backends",
    "conf",
    "config",
    "configs",
    "env",
    "environment",
    "environments",
    "envs",
    "hcl",
    "json",
    "s3",
    "terraform",
    "tf",
    "tfbackend",
    "tfvars",
    "variables",
    "vars",
    "workspace",
    "workspaces",
];
const COMMON: [&str; 8] = [
    "all", "base", "common", "defaults", "global", "globals", "secrets", "shared",
];
/// Each stage with its spellings.
const STAGES: [&[&str]; 7] = [
    &["prod", "production", "prd"],
    &["staging", "stage", "stg"],
    &["dev", "development"],
    &["test", "testing"],
    &["qa"],
    &["uat"],
    &["sandbox"],
];

/// The words of a workspace's or a file's name that tell environments apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub text: String,
    words: BTreeSet<String>,
}

impl Label {
    /// Of a path, only the file and its folder count.
    pub fn of(name: &str) -> Self {
        let start = name.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at);
        let name = name[start..].to_lowercase();
        let words: Vec<_> = name
            .split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty() && !PLAIN.contains(word))
            .collect();
        let usual = |word: &&str| {
            let stage = STAGES.iter().find(|spellings| spellings.contains(word));
            stage.map_or(*word, |spellings| spellings[0]).to_owned()
        };
        Self {
            text: words.join("-"),
            words: words.iter().map(usual).collect(),
        }
    }

    pub fn is_common(&self) -> bool {
        self.words.iter().all(|word| COMMON.contains(&&**word))
    }

    pub fn is_part_of(&self, whole: &Self) -> bool {
        !self.words.is_empty() && self.words.is_subset(&whole.words)
    }

    fn stages(&self) -> BTreeSet<&str> {
        let stages = STAGES.iter().map(|spellings| spellings[0]);
        stages.filter(|stage| self.words.contains(*stage)).collect()
    }

    /// The files for this environment, the more general first.
    pub fn pick<'a>(&self, files: &'a [String]) -> Vec<&'a String> {
        let labelled = || files.iter().map(|file| (file, Self::of(file)));
        let mut own: Vec<_> = labelled()
            .filter(|(_, label)| label.is_part_of(self))
            .collect();
        if own.is_empty() {
            own.extend(labelled().filter(|(_, label)| self.is_part_of(label)));
            own.truncate(usize::from(own.len() == 1));
        }
        own.sort_by_key(|(_, label)| label.words.len());
        own.into_iter().map(|(file, _)| file).collect()
    }
}

/// What is known around a workspace and the variable files that were chosen for it.
pub struct Pairing<'a> {
    pub workspace: &'a str,
    pub other_workspaces: &'a [String],
    pub chosen: &'a [String],
    /// The files that could have been chosen.
    pub available: &'a [String],
}

impl Pairing<'_> {
    /// One for each chosen file that plainly belongs to another workspace.
    pub fn warnings(&self) -> Vec<String> {
        let own = Label::of(self.workspace);
        let fitting = own.pick(self.available);
        let is_chosen = |file: &&String| {
            let label = Label::of(file);
            (self.chosen.iter()).any(|chosen| label.is_part_of(&Label::of(chosen)))
        };
        let passed_over = fitting.first().filter(|_| !fitting.iter().any(is_chosen));
        let is_anothers = |file: &&String| {
            let label = Label::of(file);
            let names_other = (self.other_workspaces.iter())
                .any(|other| other != "default" && Label::of(other).is_part_of(&label));
            let (ours, theirs) = (own.stages(), label.stages());
            let is_other_stage =
                !ours.is_empty() && !theirs.is_empty() && ours.is_disjoint(&theirs);
            let is_in_place_of_own =
                passed_over.is_some_and(|own| folder_of(own) == folder_of(file));
            !label.is_common()
                && !label.is_part_of(&own)
                && !own.is_part_of(&label)
                && (names_other || is_other_stage || is_in_place_of_own)
        };
        let advice = passed_over.map_or("Check --workspace and --var-file.".to_owned(), |file| {
            format!("Did you mean {file}?")
        });
        let warning = |file| {
            let workspace = self.workspace;
            format!(
                "The workspace is {workspace}, but {file} looks like another's variable file, so its values may show as changes. {advice}"
            )
        };
        self.chosen
            .iter()
            .filter(is_anothers)
            .map(warning)
            .collect()
    }
}

fn folder_of(file: &str) -> &str {
    let file = file.trim_start_matches("./");
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(names: &str) -> Vec<String> {
        names.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn only_a_file_that_is_plainly_anothers_draws_a_warning() {
        for (workspace, others, chosen, available, warns) in [
            ("prod", "", "env/staging.tfvars", "", true),
            ("production", "", "envs/stg/terraform.tfvars", "", true),
            ("blue", "green", "green.tfvars", "", true),
            ("blue", "", "green.tfvars", "blue.tfvars green.tfvars", true),
            ("default", "prod", "prod.tfvars", "", true),
            ("prod-eu", "prod-us", "prod-us.tfvars", "", true),
            (
                "default",
                "",
                "prod.tfvars",
                "prod.tfvars dev.tfvars",
                false,
            ),
            ("production", "staging", "prod.tfvars", "prod.tfvars", false),
            ("prod-eu", "prod", "prod.tfvars eu.tfvars", "", false),
            (
                "prod",
                "dev",
                "common.tfvars",
                "common.tfvars prod.tfvars",
                false,
            ),
            (
                "prod",
                "dev",
                "sizes.tfvars prod.tfvars",
                "sizes.tfvars prod.tfvars",
                false,
            ),
            ("prod", "dev", "/home/dev/shop/sizes.tfvars", "", false),
            ("pr-12", "", "dev.tfvars", "dev.tfvars prod.tfvars", false),
        ] {
            let pairing = Pairing {
                workspace,
                other_workspaces: &all(others),
                chosen: &all(chosen),
                available: &all(available),
            };
            let warnings = pairing.warnings();
            assert_eq!(!warnings.is_empty(), warns, "{workspace} {chosen}");
        }
    }

    #[test]
    fn files_are_picked_by_their_words() {
        let files =
            all("eu.tfvars prod-eu.tfvars prod.tfvars shop-qa.tfvars a-dev.tfvars b-dev.tfvars");
        let picked = |name| Label::of(name).pick(&files);
        assert_eq!(picked("production"), ["prod.tfvars"]);
        assert_eq!(
            picked("prod-eu"),
            ["eu.tfvars", "prod.tfvars", "prod-eu.tfvars"]
        );
        assert_eq!(picked("qa"), ["shop-qa.tfvars"]);
        assert!(picked("dev").is_empty());
    }
}
