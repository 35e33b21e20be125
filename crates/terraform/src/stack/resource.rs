//! One resource instance, as state, configuration and plan have it.

use std::sync::Arc;

use driftscope_model::value::NULL;
use driftscope_model::{Address, Scope, Value};

use crate::eval::{Declared, Origin};
use crate::forecast::Opinion;
use crate::plan::{Action, PlannedChange};
use crate::provider::Provider;
use crate::state::Stored;

#[derive(Clone)]
pub struct Resource {
    /// Where the next plan has it.
    pub address: Address,
    /// The address as text, with the key of a deposed object.
    pub label: String,
    pub stored: Option<Stored>,
    pub declared: Option<Declared>,
    /// The configuration was read in full and no longer has it.
    pub dropped: bool,
    /// An `import` or `removed` block covers it, so it is neither created nor destroyed.
    pub handed_over: bool,
    /// The given plan's, or with none, the provider's.
    pub change: Option<PlannedChange>,
    /// `change` is the provider's.
    pub is_foreseen: bool,
    pub opinion: Option<Arc<Opinion>>,
    pub provider: Arc<Provider>,
    pub scope: Scope,
    /// The account that it lives in, by its ARN or that of its provider's other resources.
    pub account: Option<String>,
}

impl Resource {
    /// The type, with the `aws_alb*` aliases resolved.
    pub fn type_name(&self) -> &str {
        canonical_type(&self.address.type_name)
    }

    pub fn state(&self) -> &Value {
        self.stored
            .as_ref()
            .map_or(&NULL, |stored| &stored.attributes)
    }

    pub fn provider_key(&self) -> &str {
        provider_key(self.declared.as_ref(), self.stored.as_ref())
    }

    /// Whether the argument's value after the next apply is known, or is one that only the apply can know.
    pub fn is_planned(&self, argument: &str) -> bool {
        match &self.opinion {
            Some(opinion) if self.is_foreseen => !opinion.stand_ins.iter().any(|it| it == argument),
            Some(_) | None => self.change.is_some(),
        }
    }

    /// The object after its change. Where the provider was told state's value for want of the code's, that is unknown.
    pub fn planned(&self) -> Value {
        let Some(change) = &self.change else {
            return Value::Null;
        };
        let mut after = change.after.clone();
        for (name, argument) in self.arguments().entries() {
            if after.is_map() && !self.is_planned(name) {
                after.set(name, argument);
            }
        }
        after
    }

    pub fn id(&self) -> &str {
        self.state()["id"].text()
    }

    pub fn arguments(&self) -> &Value {
        self.declared
            .as_ref()
            .map_or(&NULL, |declared| &declared.arguments)
    }

    pub fn origin(&self, argument: &str) -> Option<&Origin> {
        self.declared
            .as_ref()?
            .origins
            .get(argument)
            .map(Arc::as_ref)
    }

    pub fn sets(&self, argument: &str) -> bool {
        !self.arguments()[argument].is_null()
    }

    pub fn ignores<S: AsRef<str>>(&self, path: &[S]) -> bool {
        let covers = |ignored: &Vec<String>| {
            let steps = ignored
                .iter()
                .filter(|step| *step != "0")
                .map(|step| if step == "tags_all" { "tags" } else { step });
            steps
                .enumerate()
                .all(|(index, step)| path.get(index).is_some_and(|own| own.as_ref() == step))
        };
        self.declared
            .iter()
            .flat_map(|declared| &declared.ignored)
            .any(covers)
    }

    pub fn action(&self) -> Action {
        self.change
            .as_ref()
            .map_or(Action::NoOp, |change| change.action)
    }

    pub fn is_deposed(&self) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| stored.deposed.is_some())
    }

    /// The attributes after the next apply: from the plan, else the arguments. Unknown ids say whose they are.
    pub fn wanted(&self) -> Value {
        let Some(change) = self.change.as_ref().filter(|change| change.after.is_map()) else {
            return self.arguments().clone();
        };
        let mut wanted = self.planned();
        for (name, argument) in self.arguments().entries() {
            if change.after[name.as_str()].has_unknown() {
                wanted.set(name, argument);
            }
        }
        wanted
    }
}

pub(super) fn provider_key<'a>(
    declared: Option<&'a Declared>,
    stored: Option<&'a Stored>,
) -> &'a str {
    match (declared, stored) {
        (Some(declared), _) => &declared.provider,
        (None, Some(stored)) if !stored.provider.is_empty() => &stored.provider,
        (None, _) => "aws",
    }
}

pub fn canonical_type(name: &str) -> &str {
    match name {
        "aws_alb" => "aws_lb",
        "aws_alb_listener" => "aws_lb_listener",
        "aws_alb_listener_rule" => "aws_lb_listener_rule",
        "aws_alb_target_group" => "aws_lb_target_group",
        "aws_alb_target_group_attachment" => "aws_lb_target_group_attachment",
        other => other,
    }
}
