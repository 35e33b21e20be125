//! Type constraints, with the defaults of `optional()`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::budget::{self, Budget};
use super::convert::{convert, entry};
use super::datum::{Datum, Fields, NULL};
use super::types::Type;
use super::{Computed, Evaluator, Frame, Trail};
use crate::hcl::{self, Expr, Form};

pub struct Constraint {
    wanted: Type,
    /// Absent if nothing within is optional.
    within: Option<Within>,
    /// What an attribute with this constraint is when it is left out.
    default: Option<Datum>,
}

enum Within {
    Each(Box<Constraint>),
    Positions(Vec<Constraint>),
    Fields(BTreeMap<Arc<str>, Constraint>),
}

impl Constraint {
    fn plain(wanted: Type) -> Self {
        Self {
            wanted,
            within: None,
            default: None,
        }
    }

    fn has_optional(&self) -> bool {
        self.within.is_some() || self.default.is_some()
    }

    pub fn apply(&self, datum: &Datum, budget: &mut Budget) -> Computed {
        let completed = self.completed(datum, budget)?;
        let size = budget.weigh([&completed])?;
        budget.make(budget::ENTRY * completed.children().count() + size / 8)?;
        convert(&completed, &self.wanted)
    }

    fn completed(&self, datum: &Datum, budget: &mut Budget) -> Computed {
        let datum = match &self.default {
            Some(default) if datum.is_null() => default,
            Some(_) | None => datum,
        };
        let Some(within) = &self.within else {
            return Ok(datum.clone());
        };
        budget.spend(4 + datum.children().count())?;
        Ok(match (datum, within) {
            (Datum::Marked(secrecy, inner), _) => secrecy.close(self.completed(inner, budget)?),
            // Its type need not have the optional attributes.
            (Datum::Null(_), _) => NULL,
            (Datum::Items(_, items), Within::Each(each)) if !datum.is_unsettled_set() => {
                let items = items.iter().map(|item| each.completed(item, budget));
                Datum::tuple(items.collect::<Result<Vec<_>, _>>()?)
            }
            (Datum::Items(_, items), Within::Positions(all)) if items.len() == all.len() => {
                let items = (items.iter().zip(all)).map(|(item, it)| it.completed(item, budget));
                Datum::tuple(items.collect::<Result<Vec<_>, _>>()?)
            }
            (Datum::Entries(_, entries), Within::Each(each)) if !datum.is_planned() => {
                let mut completed = Fields::new();
                for (key, value) in entries.iter() {
                    completed.insert(key.clone(), each.completed(value, budget)?);
                }
                Datum::object(completed)
            }
            (Datum::Entries(..), Within::Fields(fields)) => {
                budget.make(budget::MAP + 2 * budget::ENTRY * fields.len())?;
                let mut completed = Fields::new();
                for (name, field) in fields {
                    let given = match entry(datum, name) {
                        Err(_) if field.default.is_some() => NULL,
                        given => given?,
                    };
                    completed.insert(name.clone(), field.completed(&given, budget)?);
                }
                Datum::object(completed)
            }
            _ => return Err(datum.failure()),
        })
    }
}

impl Evaluator<'_> {
    /// `None` if the expression is no type.
    pub(super) fn constraint(&mut self, written: &Expr) -> Option<Constraint> {
        self.budget.spend(4).ok()?;
        let (name, arguments) = match &written.form {
            Form::Name(name) => (name.as_str(), &[][..]),
            Form::Call {
                name, arguments, ..
            } => (name.as_str(), &arguments[..]),
            // JSON quotes its types, as Terraform 0.11 did.
            Form::Literal(text) => {
                self.budget.spend(4 * text.text().len()).ok()?;
                let parsed = hcl::parse_expression(text.some_text()?)?;
                return parsed
                    .literal()
                    .is_none()
                    .then(|| self.constraint(&parsed))?;
            }
            _ => return None,
        };
        let (wanted, within, has_optional) = match (name, arguments) {
            ("any", []) => return Some(Constraint::plain(Type::Dynamic)),
            ("string", []) => return Some(Constraint::plain(Type::String)),
            ("number", []) => return Some(Constraint::plain(Type::Number)),
            ("bool", []) => return Some(Constraint::plain(Type::Bool)),
            ("list", []) => return Some(Constraint::plain(Type::list(Type::Dynamic))),
            ("map", []) => return Some(Constraint::plain(Type::map(Type::Dynamic))),
            ("optional", [inner, default @ ..]) => return self.optional(inner, default.first()),
            ("list" | "set" | "map", [inner]) => {
                let each = self.constraint(inner)?;
                let wrap = match name {
                    "list" => Type::list,
                    "set" => Type::set,
                    _ => Type::map,
                };
                let (wanted, has_optional) = (wrap(each.wanted.clone()), each.has_optional());
                (wanted, Within::Each(Box::new(each)), has_optional)
            }
            ("tuple", [members]) => {
                let all = members.items().iter().map(|it| self.constraint(it));
                let all: Vec<_> = all.collect::<Option<_>>()?;
                let wanted = Type::tuple(all.iter().map(|it| it.wanted.clone()));
                let has_optional = all.iter().any(Constraint::has_optional);
                (wanted, Within::Positions(all), has_optional)
            }
            (
                "object",
                [
                    Expr {
                        form: Form::Object(pairs),
                        ..
                    },
                ],
            ) => {
                let mut fields = BTreeMap::<Arc<str>, _>::new();
                for (name, field) in pairs {
                    fields.insert(name.reference()?.into(), self.constraint(field)?);
                }
                let types = fields
                    .iter()
                    .map(|(name, it)| (name.clone(), it.wanted.clone()));
                let has_optional = fields.values().any(Constraint::has_optional);
                (Type::object(types), Within::Fields(fields), has_optional)
            }
            _ => return None,
        };
        Some(Constraint {
            wanted,
            within: has_optional.then_some(within),
            default: None,
        })
    }

    fn optional(&mut self, inner: &Expr, default: Option<&Expr>) -> Option<Constraint> {
        let constraint = self.constraint(inner)?;
        let default = match default {
            Some(default) => self.evaluate(default, &Frame::of(0, "".into()), &mut Trail::new()),
            None => Ok(NULL),
        };
        Some(Constraint {
            default: Some(default.ok()?),
            ..constraint
        })
    }
}
