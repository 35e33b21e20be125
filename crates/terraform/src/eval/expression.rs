//! Literals, templates, traversals and `for`.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftscope_model::Value;

use super::Failure::{self, Invalid, Past};
use super::budget::{ENTRY, MAP, MEMBER, ORIGIN, STEPS_IN_A_FRACTION};
use super::convert::entry;
use super::datum::{Datum, Fields, Keying, Listing, NULL, Source};
use super::functions::CallArguments;
use super::marks::Secrecy;
use super::types::Type;
use super::{
    Computed, DEEPEST_EVALUATION, Derivation, Evaluator, Frame, Limit, Origin, Reading, Trail,
    operators,
};
use crate::hcl::ast::For;
use crate::hcl::{Accessor, Expr, Form};

const LONGEST_STRING: usize = 8 << 20;
const LONGEST_TRAIL: usize = 4096;

/// The keys and values that `for` and `for_each` go through.
pub fn pairs(collection: &Datum) -> Result<Vec<(Datum, Datum)>, Failure> {
    Ok(match collection {
        _ if collection.is_unsettled_set() || collection.is_planned() => {
            return Err(Failure::Unknown);
        }
        Datum::Items(Listing::Set(_), items) => items
            .iter()
            .map(|item| (item.into(), item.into()))
            .collect(),
        Datum::Items(_, items) => {
            let indexed = items.iter().enumerate();
            indexed
                .map(|(index, item)| (index.into(), item.into()))
                .collect()
        }
        Datum::Entries(_, entries) => entries
            .iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect(),
        _ => return Err(collection.failure()),
    })
}

pub fn member(collection: &Datum, key: &Datum) -> Computed {
    let mut secrecy = Secrecy::Plain;
    let found = bare_member(&secrecy.open(collection), &secrecy.open(key))?;
    // What is unknown names its key.
    if found.is_unknown() && matches!(key, Datum::Marked(..)) {
        return Err(Failure::Unknown);
    }
    Ok(secrecy.close(found))
}

fn bare_member(collection: &Datum, key: &Datum) -> Computed {
    match collection {
        Datum::Unknown(text) if !text.is_empty() => {
            Ok(Datum::unknown(&format!("{text}.{}", key.string()?)))
        }
        Datum::Items(Listing::Set(_), _) => Err(Invalid),
        Datum::Items(_, items) => items.get(key.count()?).cloned().ok_or(Invalid),
        Datum::Entries(..) => entry(collection, &key.string()?),
        _ => Err(collection.failure()),
    }
}

fn field(object: &Datum, name: &str) -> Computed {
    match Secrecy::Plain.open(object) {
        Datum::Items(..) => Err(Invalid),
        _ => member(object, &name.into()),
    }
}

/// The type of what a splat takes from each member of a list of this type.
fn type_within(own: &Type, accesses: &[Accessor]) -> Result<Type, Failure> {
    let step = |own: Type, access: &Accessor| match (&own, access) {
        (Type::Dynamic | Type::Unsure, _) => Ok(own),
        (Type::Object(fields), Accessor::Field(name)) => {
            fields.get(name.as_str()).cloned().ok_or(Invalid)
        }
        (Type::Map(member), Accessor::Field(_) | Accessor::Index(_))
        | (Type::List(member), Accessor::Index(_)) => Ok((**member).clone()),
        (_, Accessor::Field(_)) => Err(Invalid),
        _ => Ok(Type::Unsure),
    };
    accesses.iter().try_fold(own.clone(), step)
}

impl Evaluator<'_> {
    /// The only failure that it gives is `Invalid`. The others become unknown values here.
    pub(super) fn evaluate(
        &mut self,
        expression: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let outcome = self.deeper(|this| this.evaluate_and_pay(expression, frame, trail));
        self.settle(outcome)
    }

    pub(super) fn settle(&mut self, outcome: Computed) -> Computed {
        match outcome {
            Ok(_) | Err(Invalid) => return outcome,
            Err(Past(limit)) => self.budget.pass(limit),
            Err(Failure::Unknown) => Failure::Unknown,
        };
        Ok(Datum::unknown(""))
    }

    fn deeper(&mut self, compute: impl FnOnce(&mut Self) -> Computed) -> Computed {
        if self.depth >= DEEPEST_EVALUATION {
            return Err(Past(Limit::Depth));
        }
        self.budget.spend(4)?;
        self.depth += 1;
        let outcome = compute(self);
        self.depth -= 1;
        outcome
    }

    fn evaluate_and_pay(
        &mut self,
        expression: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let traced = trail.len();
        let outcome = self.evaluate_form(expression, frame, trail);
        self.budget.make(match &expression.form {
            Form::List(items) => MEMBER * (2 + items.len()),
            Form::Object(_) => MAP,
            Form::Literal(_) | Form::Call { .. } => ORIGIN * (trail.len() - traced),
            _ => 0,
        })?;
        let value = outcome?;
        match Secrecy::Plain.open(&value) {
            Datum::Number(number) if !number.is_small() => {
                self.budget.spend(STEPS_IN_A_FRACTION)?
            }
            Datum::String(text) | Datum::Unknown(text) => self.budget.read(text.len())?,
            _ => {}
        }
        Ok(value)
    }

    fn evaluate_form(&mut self, expression: &Expr, frame: &Frame, trail: &mut Trail) -> Computed {
        match &expression.form {
            Form::Literal(value) => Ok(self.literal(value, expression, frame, trail)),
            Form::List(items) => {
                let items = items
                    .iter()
                    .map(|item| self.evaluate_member(item, frame, trail));
                Ok(Datum::tuple(items.collect::<Result<Vec<_>, _>>()?))
            }
            Form::Object(entries) => self.object(entries, frame, trail),
            Form::Template(parts) => self.template(parts, frame, trail),
            Form::Name(name) => self.reference(name, &[], expression, frame, trail),
            Form::Traversal(root, accesses) => {
                if let Form::Name(name) = &root.form {
                    return self.reference(name, accesses, expression, frame, trail);
                }
                let value = self.evaluate(root, frame, trail)?;
                self.traverse(value, accesses, frame, trail)
            }
            Form::Call {
                name,
                arguments,
                expand,
            } => {
                let arguments = CallArguments {
                    expressions: arguments,
                    expand: *expand,
                };
                self.call(name, arguments, expression, frame, trail)
            }
            Form::Conditional(parts) => self.conditional(parts, frame, trail),
            Form::Unary(operator, operand) => {
                operators::unary(*operator, &self.evaluate(operand, frame, trail)?)
            }
            Form::Binary(operator, operands) => self.operation(*operator, operands, frame, trail),
            Form::For(each) => self.comprehend(each, expression, frame, trail),
        }
    }

    fn literal(&self, value: &Value, whole: &Expr, frame: &Frame, trail: &mut Trail) -> Datum {
        if matches!(self.inputs.reading, Reading::Masked(starring) if starring.hides(value.text()))
        {
            return Datum::unknown("sensitive");
        }
        let datum = Datum::import(value, Source::Written);
        let can_tell =
            value.some_text().is_some() || matches!(value, Value::Number(_) | Value::Unknown(_));
        if can_tell && trail.len() < LONGEST_TRAIL {
            let step = Derivation::Literal;
            trail.push(Origin::new(
                step,
                &frame.file,
                &whole.span,
                &datum,
                Trail::new(),
            ));
        }
        datum
    }

    /// A member of a collection. If it is unknown, it says which expression it stands for.
    fn evaluate_member(&mut self, expression: &Expr, frame: &Frame, trail: &mut Trail) -> Computed {
        match self.evaluate(expression, frame, trail)? {
            Datum::Unknown(text) if text.is_empty() => Ok(self.quote(expression, frame)),
            value => Ok(value),
        }
    }

    fn object(&mut self, entries: &[(Expr, Expr)], frame: &Frame, trail: &mut Trail) -> Computed {
        let mut pairs = Vec::new();
        let mut secrecy = Secrecy::Plain;
        for (key, value) in entries {
            let key = self.evaluate(key, frame, &mut Trail::new())?;
            let key = self.open_key(&key, &mut secrecy);
            pairs.push((key, self.evaluate_member(value, frame, trail)?));
        }
        let mut fields = Fields::new();
        for (key, value) in pairs {
            fields.insert(key?, value);
        }
        Ok(secrecy.close(Datum::Entries(Keying::Object, fields.into())))
    }

    /// A key cannot carry a mark, so its map does, and its text is noted.
    fn open_key(&mut self, key: &Datum, secrecy: &mut Secrecy) -> Result<Arc<str>, Failure> {
        let text = secrecy.open(key).string()?;
        if let Datum::Marked(..) = key {
            self.noted.marked_keys.push(Value::String(text.clone()));
        }
        self.budget.make(ENTRY + text.len())?;
        Ok(text)
    }

    fn template(&mut self, parts: &[Expr], frame: &Frame, trail: &mut Trail) -> Computed {
        let mut secrecy = Secrecy::Plain;
        let mut pieces = Vec::new();
        for part in parts {
            let value = secrecy.open(&self.evaluate(part, frame, trail)?);
            match (&part.form, &value) {
                (Form::For(each), Datum::Items(_, items)) if each.is_directive => {
                    pieces.extend(items.iter().map(|item| secrecy.open(item).string()));
                }
                _ => pieces.push(value.string()),
            }
        }
        if pieces.contains(&Err(Invalid)) {
            return Err(Invalid);
        }
        let pieces: Vec<_> = pieces.into_iter().collect::<Result<_, _>>()?;
        let length = pieces.iter().map(|piece| piece.len()).sum();
        if length > LONGEST_STRING {
            return Err(Past(Limit::Template));
        }
        self.budget.make(length)?;
        Ok(secrecy.close(pieces.concat().into()))
    }

    pub(super) fn traverse(
        &mut self,
        mut value: Datum,
        accesses: &[Accessor],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        for (position, access) in accesses.iter().enumerate() {
            let found = match access {
                Accessor::Field(name) => {
                    let step = Derivation::Field(name.clone());
                    if !trail.iter().rev().take(4).any(|origin| origin.step == step) {
                        self.budget.make(ORIGIN + name.len())?;
                        trail.push(Origin::new(step, &frame.file, &(0..0), &NULL, Trail::new()));
                    }
                    field(&value, name)
                }
                Accessor::Index(index) => member(&value, &self.evaluate(index, frame, trail)?),
                Accessor::Splat | Accessor::FieldSplat => {
                    let rest = &accesses[position + 1..];
                    let is_taken = |next: &&Accessor| {
                        matches!(access, Accessor::Splat) || matches!(next, Accessor::Field(_))
                    };
                    let (each, after) = rest.split_at(rest.iter().take_while(is_taken).count());
                    let outcome = self.deeper(|this| {
                        let all = this.splat(&value, each, frame, trail)?;
                        this.traverse(all, after, frame, trail)
                    });
                    return self.settle(outcome);
                }
            };
            value = self.settle(found)?;
        }
        Ok(value)
    }

    fn splat(
        &mut self,
        value: &Datum,
        each: &[Accessor],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let mut secrecy = Secrecy::Plain;
        let value = secrecy.open(value);
        let (listing, items) = match &value {
            Datum::Null(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => return Err(Invalid),
            Datum::Null(_) => (&Listing::Tuple, &[][..]),
            _ if value.is_opaque() => return Err(Failure::Unknown),
            Datum::Items(listing, items) => (listing, &items[..]),
            _ => (&Listing::Tuple, std::slice::from_ref(&value)),
        };
        self.budget.make(MEMBER * (2 + items.len()))?;
        self.budget.spend(items.len() * (1 + each.len()))?;
        let taken = items
            .iter()
            .map(|item| self.traverse(item.clone(), each, frame, trail));
        let taken: Vec<_> = taken.collect::<Result<_, _>>()?;
        let listing = match listing {
            Listing::Tuple | Listing::Untyped => listing.clone(),
            Listing::List(own) | Listing::Set(own) => Listing::List(match taken.first() {
                Some(first) if !own.has_unsure() => {
                    self.budget.weigh([first]).map(|_| Type::of(first))?
                }
                Some(_) => Type::Unsure,
                None => type_within(own, each)?,
            }),
        };
        Ok(secrecy.close(Datum::Items(listing, taken.into())))
    }

    fn comprehend(
        &mut self,
        each: &For,
        whole: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let mut source = Trail::new();
        let mut secrecy = Secrecy::Plain;
        let collection = secrecy.open(&self.evaluate(&each.collection, frame, &mut source)?);
        // The members of a marked list are marked, in case they become keys. A map's keys are names.
        let of_members = secrecy;
        let of_keys = match collection {
            Datum::Items(Listing::Set(_), _) => secrecy,
            _ => Secrecy::Plain,
        };
        trail.extend(source.clone());
        let pairs = pairs(&collection)?;
        self.budget.spend(pairs.len())?;
        if let (Some(condition), true) = (&each.condition, pairs.is_empty()) {
            // Terraform checks the condition even so.
            let names = each.key_name.iter().chain([&each.value_name]);
            let frame = names.fold(frame.clone(), |frame, name| {
                frame.with(name, Datum::unknown(""), &Trail::new())
            });
            let condition = self.evaluate(condition, &frame, &mut Trail::new())?;
            if condition.boolean() == Err(Invalid) {
                return Err(Invalid);
            }
        }
        let mut list = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in pairs {
            self.budget.spend(20)?;
            let mut frame = frame.with(&each.value_name, of_members.close(value), &Trail::new());
            if let Some(name) = &each.key_name {
                frame
                    .bindings
                    .push((name.clone(), of_keys.close(key), Trail::new()));
            }
            if let Some(condition) = &each.condition {
                let condition = secrecy.open(&self.evaluate(condition, &frame, trail)?);
                if condition.is_opaque() {
                    let value = Datum::unknown("");
                    let filter =
                        Origin::new(Derivation::Filter, &frame.file, &whole.span, &value, source);
                    trail.insert(0, filter);
                    return Ok(value);
                }
                if !condition.boolean()? {
                    continue;
                }
            }
            let value = self.evaluate_member(&each.value, &frame, trail)?;
            self.budget.make(MEMBER)?;
            let Some(key) = &each.key else {
                list.push(value);
                continue;
            };
            let key = self.evaluate(key, &frame, trail)?;
            let group = groups
                .entry(self.open_key(&key, &mut secrecy)?)
                .or_default();
            if !each.grouped && !group.is_empty() {
                return Err(Invalid);
            }
            group.push(value);
        }
        if each.key.is_none() {
            return Ok(secrecy.close(Datum::tuple(list)));
        }
        let gathered = |mut group: Vec<Datum>| match group.pop_if(|_| !each.grouped) {
            Some(only) => only,
            None => Datum::tuple(group),
        };
        let entries = groups
            .into_iter()
            .map(|(key, group)| (key, gathered(group)));
        Ok(secrecy.close(Datum::object(entries)))
    }
}
