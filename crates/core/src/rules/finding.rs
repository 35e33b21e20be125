//! What a rule reports: what will happen, why, on which evidence, and what to do.

use driftscope_model::Address;
use driftscope_terraform::hcl::Place;
use serde::Serialize;

use super::Rule;
use super::attribution::Attribution;
use crate::compare::Row;
use crate::network::effects::Flow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// What the next apply does to a change that was made in AWS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    Undone,
    PartlyUndone,
    /// The object is gone, and is created anew.
    Recreated,
    /// The same, without the data that it held.
    RecreatedEmpty,
    /// The apply tries to undo it, and AWS refuses.
    Fails,
    Kept,
    Unknown,
}

/// A way to end a finding. `fix` turns it into steps.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    Revert,
    /// Has Terraform create a rule, route or attachment that is gone.
    Restore,
    /// Has Terraform apply the code to a type that only the provider knows.
    Reapply,
    /// Restores the resources at these addresses, and then reverts the hotfix that stood in for them.
    RestoreAndRevert(Vec<String>),
    AdoptValues,
    IgnoreChanges(Vec<String>),
    /// Writes a resource and an `import` block for a stray member.
    ImportMember,
    /// Imports the object with this id in place of creating it.
    Import(String),
    /// Imports the live rules that new rule resources would create, and forgets their old resources.
    ImportRules,
    /// Refreshes these resources, and the outputs that read them.
    Refresh(Vec<String>),
    UseGroupIds,
    RenameArgument {
        from: &'static str,
        to: &'static str,
    },
    Move(Vec<(Address, Address)>),
    /// Like `Move`, within one counted block.
    Reindex(Vec<(Address, Address)>),
    /// Removes the function call that hides a change.
    Unwrap(Place),
    TryToLookup,
    Rotate {
        from: String,
        to: String,
    },
}

/// A fix that a finding offers. Its id covers the values, so it stops matching when they change.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    pub id: String,
    pub title: String,
    #[serde(skip)]
    pub remedy: Remedy,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub id: String,
    pub severity: Severity,
    pub stack: usize,
    pub address: String,
    /// Tells apart findings of one code on one address.
    pub case: String,
    pub summary: String,
    pub why: Vec<String>,
    pub evidence: Vec<String>,
    pub advice: String,
    pub place: Option<Place>,
    pub attributes: Vec<Row>,
    /// The attributes whose difference it accounts for; "" is the resource as a whole.
    pub explains: Vec<String>,
    /// From the edit to the casualty.
    pub chain: Vec<String>,
    /// The address whose finding this one follows from.
    pub cause: Option<String>,
    /// The traffic that it cuts or lets in.
    pub flows: Vec<Flow>,
    /// For a change that was made in AWS.
    pub outlook: Option<Outlook>,
    pub remedies: Vec<Remedy>,
    pub changed_by: Option<Attribution>,
    /// The ids and titles of its fixes, the recommended one first.
    pub fixes: Vec<Offer>,
    /// What it says of the next apply is from our own tables, for want of a plan and of the provider.
    pub is_predicted: bool,
    /// The reason given in the ignore file.
    pub ignored: Option<String>,
}

impl Severity {
    pub const ALL: [Self; 3] = [Self::Note, Self::Warning, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Note => "•",
            Self::Warning => "▲",
            Self::Error => "✖",
        }
    }
}

impl Finding {
    /// Its `why`, and whether that can be relied on.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        const PREDICTED: &str = "What the apply does is a prediction, since there is no plan and the provider was not asked.";
        let own = self.why.iter().map(String::as_str);
        own.chain(self.is_predicted.then_some(PREDICTED))
    }

    pub(super) fn new(
        rule: &'static Rule,
        stack: usize,
        address: &str,
        severity: Severity,
        summary: String,
    ) -> Self {
        Self {
            rule,
            id: String::new(),
            severity,
            stack,
            address: address.to_owned(),
            case: String::new(),
            summary,
            why: Vec::new(),
            evidence: Vec::new(),
            advice: rule.advice.to_owned(),
            place: None,
            attributes: Vec::new(),
            explains: Vec::new(),
            chain: Vec::new(),
            cause: None,
            flows: Vec::new(),
            outlook: None,
            remedies: Vec::new(),
            changed_by: None,
            fixes: Vec::new(),
            is_predicted: false,
            ignored: None,
        }
    }

    pub(super) fn why(mut self, text: impl Into<String>) -> Self {
        self.why.push(text.into());
        self
    }

    pub(super) fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub(super) fn advice(self, text: impl Into<String>) -> Self {
        Self {
            advice: text.into(),
            ..self
        }
    }

    pub(super) fn case(self, case: impl Into<String>) -> Self {
        Self {
            case: case.into(),
            ..self
        }
    }

    pub(super) fn outlook(self, outlook: Outlook) -> Self {
        Self {
            outlook: Some(outlook),
            ..self
        }
    }

    pub(super) fn explains(mut self, attribute: &str) -> Self {
        self.explains.push(attribute.to_owned());
        self
    }

    pub(super) fn caused_by(self, cause: Option<&driftscope_terraform::Resource>) -> Self {
        Self {
            cause: cause.map(|resource| resource.label.clone()),
            ..self
        }
    }

    pub(super) fn remedy(mut self, remedy: impl Into<Option<Remedy>>) -> Self {
        self.remedies.extend(remedy.into());
        self
    }
}
