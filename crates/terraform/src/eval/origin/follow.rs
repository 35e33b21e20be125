//! Follows a part of a value through objects, lists, conditionals and `for`. Each `path` leads from the expression to it.

use std::rc::Rc;

use driftscope_model::Value;

use super::site::{Hindrance, Holder, Pair, Route, Slot};
use super::tracer::{Bound, Expansion, Selector, Setting, Tracer, members, vacancy};
use crate::hcl::ast::{BinaryOperator, For};
use crate::hcl::{Expr, Form};

const DEEPEST_TRACE: usize = 100;
/// Alternatives can branch at every step.
const MOST_STEPS: usize = 2_000;

impl Tracer<'_> {
    pub(super) fn follow(&mut self, expression: &Expr, setting: &Setting, path: &[Selector]) {
        self.steps += 1;
        if self.depth >= DEEPEST_TRACE || self.steps > MOST_STEPS {
            return;
        }
        self.depth += 1;
        if self.look_into(expression, setting, path).is_none() {
            self.stop_at(expression, setting);
        }
        self.depth -= 1;
    }

    /// `None` if the expression computes the value, or hides which way it takes.
    fn look_into(&mut self, expression: &Expr, setting: &Setting, path: &[Selector]) -> Option<()> {
        match (&expression.form, path.split_first()) {
            (Form::Literal(_) | Form::List(_), None) => {
                let place = self.place_of(&expression.span, setting);
                self.point_at(&place, setting);
                let slot = Slot::Written {
                    expression: expression.clone(),
                    value: self.value(expression, setting).unwrap_or_default(),
                };
                self.add_site(place, setting, slot);
            }
            (Form::List(items), Some((member, rest))) => {
                let position = member.position_in(&self.value(expression, setting)?)?;
                self.follow(items.get(position)?, setting, rest);
            }
            (Form::Object(pairs), Some((Selector::Workspace(name), rest))) => {
                let keys = pairs.iter().filter_map(|(key, _)| key.literal()?.scalar());
                return self.by_route(Route::WorkspaceKey(keys.collect()), |this| {
                    this.in_object(expression, pairs, setting, name, rest)
                });
            }
            (Form::Object(pairs), Some((key, rest))) => {
                return self.in_object(expression, pairs, setting, key.key()?, rest);
            }
            // What has a name can be read from anywhere, however it was selected here.
            (Form::Name(_) | Form::Traversal(..), _) => {
                return self.by_route(Route::Indirect, |this| {
                    this.in_reference(expression, setting, path)
                });
            }
            (Form::Call { .. }, _) => {
                return self.indirectly(|this| this.in_call(expression, setting, path));
            }
            (Form::Conditional(parts), _) => {
                return self.indirectly(|this| this.in_conditional(parts, setting, path));
            }
            (Form::For(each), Some((member, rest))) => {
                return self
                    .indirectly(|this| this.in_for(expression, each, setting, member, rest));
            }
            (Form::Literal(_), Some(_))
            | (Form::Object(_) | Form::For(_), None)
            | (Form::Template(_) | Form::Unary(..) | Form::Binary(..), _) => return None,
        }
        Some(())
    }

    /// In a downloaded module, what the user wrote is further back, among the expression's inputs.
    fn stop_at(&mut self, expression: &Expr, setting: &Setting) {
        let place = self.place_of(&expression.span, setting);
        self.point_at(&place, setting);
        self.hinder(Hindrance::Computed(place));
        for input in expression.children() {
            if self.found.place.is_none() && input.literal().is_none() {
                self.pointing(|this| this.follow(input, setting, &[]));
            }
        }
    }

    fn in_conditional(
        &mut self,
        parts: &[Expr; 3],
        setting: &Setting,
        path: &[Selector],
    ) -> Option<()> {
        let [condition, then, otherwise] = parts;
        let holds = self.value(condition, setting)?.boolean()?;
        let (taken, other) = if holds {
            (then, otherwise)
        } else {
            (otherwise, then)
        };
        if holds && self.asks_for_workspace(condition, setting) {
            let route = Route::WorkspaceKey(Rc::default());
            self.by_route(route, |this| this.follow(taken, setting, path));
        } else {
            self.follow(taken, setting, path);
        }
        // As in `var.size != null ? var.size : 8`, setting it may turn the condition too.
        if self
            .value(other, setting)
            .is_none_or(|value| value.is_blank())
            && other.literal().is_none()
        {
            self.prospecting(|this| this.follow(other, setting, path));
        }
        Some(())
    }

    fn asks_for_workspace(&self, condition: &Expr, setting: &Setting) -> bool {
        let Form::Binary(BinaryOperator::Eq, sides) = &condition.form else {
            return false;
        };
        sides.iter().any(|side| side.literal().is_some())
            && sides.iter().any(|side| self.names_workspace(side, setting))
    }

    fn in_object(
        &mut self,
        object: &Expr,
        pairs: &[(Expr, Expr)],
        setting: &Setting,
        name: &str,
        rest: &[Selector],
    ) -> Option<()> {
        let position = pairs.iter().rposition(|(key, _)| match key.literal() {
            Some(Value::String(key)) => **key == *name,
            _ => (self.value(key, setting)).is_some_and(|key| key.to_string() == name),
        });
        let Some(position) = position else {
            let slot = vacancy(Holder::of_object(pairs), name, Value::Null, rest)?;
            self.add_site(self.place_of(&object.span, setting), setting, slot);
            return Some(());
        };
        let (key, value) = &pairs[position];
        self.follow(value, setting, rest);
        if rest.is_empty() {
            let entry = Slot::Entry(Pair::at(pairs, position));
            self.add_site(self.place_of(&key.span, setting), setting, entry);
        }
        Some(())
    }

    fn in_for(
        &mut self,
        whole: &Expr,
        each: &For,
        setting: &Setting,
        member: &Selector,
        rest: &[Selector],
    ) -> Option<()> {
        let made = match &each.key {
            Some(_) if each.grouped => return None,
            Some(_) => member.key()?.to_owned(),
            None => (member.position_in(&self.value(whole, setting)?)?).to_string(),
        };
        let collection = self.value(&each.collection, setting)?;
        let spot = setting.spot(whole);
        let known = spot.and_then(|spot| self.expansions.get(&spot).cloned());
        let expansion = known.unwrap_or_else(|| self.expand(each, &collection, setting));
        self.expansions
            .extend(spot.map(|spot| (spot, expansion.clone())));
        let (key, value) = expansion?.get(&made)?.clone();
        let source = Selector::of(&collection, &key);
        let names = (each.key_name.iter().map(|name| (name.as_str(), Bound::Key)))
            .chain([(each.value_name.as_str(), Bound::Value)]);
        let mut inner = with_member(each, setting, &key, &value);
        for name in names {
            let mut bound = setting.bind(name, &each.collection, source.clone());
            inner.bindings.extend(bound.bindings.pop());
        }
        self.follow(&each.value, &inner, rest);
        Some(())
    }

    fn expand(
        &mut self,
        each: &For,
        collection: &Value,
        setting: &Setting,
    ) -> Option<Rc<Expansion>> {
        let mut expansion = Expansion::new();
        for (key, value) in members(collection)? {
            let inner = with_member(each, setting, &key, &value);
            if let Some(condition) = &each.condition
                && !self.value(condition, &inner)?.boolean()?
            {
                continue;
            }
            let made = match &each.key {
                Some(made) => self.value(made, &inner)?.scalar()?,
                None => expansion.len().to_string(),
            };
            expansion.insert(made, (key, value));
        }
        Some(Rc::new(expansion))
    }
}

fn with_member<'e>(each: &For, setting: &Setting<'e>, key: &Value, value: &Value) -> Setting<'e> {
    let mut inner = setting.clone();
    inner.give(&each.value_name, value);
    if let Some(name) = &each.key_name {
        inner.give(name, key);
    }
    inner
}
