//! One attribute or member, as config, state and reality have it.

use driftscope_model::Value;

use super::Equality;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Conflict,
    ChangedInAws,
    /// A member that nothing owns. `managed` when this state manages others of its collection.
    Stray {
        managed: bool,
    },
    NotApplied,
    Waiting,
    StaleState,
    /// A read-only attribute has a new value.
    Moved,
    /// It differs, under `ignore_changes`.
    Ignored,
    InSync,
    #[default]
    NotChecked,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The first of several blocks has no index, so that single blocks read as `health_check.path`.
    pub path: Vec<String>,
    /// `None` when unset.
    pub config: Option<Value>,
    /// The config is the provider's default.
    pub defaulted: bool,
    pub state: Value,
    /// `None` when it was not read.
    pub reality: Option<Value>,
    pub pending: Option<Value>,
    pub verdict: Verdict,
    /// How its values are held against each other.
    pub equality: Equality,
    /// For a member of a collection: its data in the config and in AWS.
    pub member: Option<Box<(Value, Value)>>,
}

impl Verdict {
    /// The table of three values. With no known config, only state and reality can be told apart.
    pub fn of(config: Option<&Value>, state: &Value, reality: &Value) -> Self {
        Self::by(Equality::Loose, config, state, reality)
    }

    pub fn by(equality: Equality, config: Option<&Value>, state: &Value, reality: &Value) -> Self {
        let same = |a, b| equality.holds(a, b);
        let config = config
            .filter(|config| !config.has_unknown())
            .unwrap_or(state);
        match (same(config, state), same(state, reality)) {
            (true, true) => Self::InSync,
            (true, false) => Self::ChangedInAws,
            (false, true) => Self::NotApplied,
            (false, false) if same(config, reality) => Self::StaleState,
            (false, false) => Self::Conflict,
        }
    }

    pub fn is_difference(self) -> bool {
        self < Self::Moved
    }

    /// Differences come first; the rest keep their order.
    pub(super) fn rank(self) -> Self {
        self.min(Self::InSync)
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Conflict | Self::ChangedInAws | Self::NotApplied | Self::StaleState => "≠",
            Self::Stray { .. } => "+",
            Self::Waiting => "◔",
            Self::Moved => "~",
            Self::Ignored => "·",
            Self::InSync => " ",
            Self::NotChecked => "?",
        }
    }
}

impl Row {
    pub(super) fn unread(name: &str) -> Self {
        Self {
            path: vec![name.to_owned()],
            ..Self::default()
        }
    }

    /// The top-level attribute.
    pub fn attribute(&self) -> &str {
        self.path.first().map_or("", String::as_str)
    }

    /// The path as text. A member goes by its collection's name, since its value says which it is.
    pub fn label(&self) -> String {
        if self.member.is_some() {
            self.attribute().to_owned()
        } else {
            self.path.join(".")
        }
    }

    /// The config's value, if it is known.
    pub fn wanted(&self) -> Option<&Value> {
        self.config.as_ref().filter(|config| !config.has_unknown())
    }

    pub fn actual(&self) -> &Value {
        self.reality.as_ref().unwrap_or(&Value::Null)
    }

    /// Whether AWS was read, and has something else than state.
    pub fn has_moved(&self) -> bool {
        let live = self.reality.as_ref();
        live.is_some_and(|live| !self.equality.holds(live, &self.state))
    }

    pub fn has_secret(&self) -> bool {
        let hides =
            |value: &Value| value.any(&|part| driftscope_model::secrets::holds_token(part.text()));
        self.config
            .iter()
            .chain([&self.state])
            .chain(&self.reality)
            .any(hides)
    }
}
