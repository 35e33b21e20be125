//! Follows a value through the functions that choose or rearrange values. Any other computes its result.

use driftscope_model::Value;

use super::site::{Notation, Route};
use super::tracer::{Selector, Setting, Tracer, before};
use crate::hcl::{Expr, Form};
use crate::stack::plain_path;

fn at(index: usize) -> Selector {
    Selector::Key(index.to_string())
}

/// The positions that lead to a member of the flattened list. `left` counts down to it.
fn unflattened(list: &Value, left: &mut usize) -> Option<Vec<Selector>> {
    for (index, item) in list.items().iter().enumerate() {
        let rest = if item.is_list() {
            unflattened(item, left)
        } else if *left == 0 {
            Some(Vec::new())
        } else {
            *left -= 1;
            None
        };
        if let Some(rest) = rest {
            return Some(before(member_at(list, index), &rest));
        }
    }
    None
}

fn member_at(list: &Value, index: usize) -> Selector {
    match list {
        Value::Set(items) => Selector::Member(items[index].clone()),
        _ => at(index),
    }
}

impl Tracer<'_> {
    pub(super) fn in_call(
        &mut self,
        call: &Expr,
        setting: &Setting,
        path: &[Selector],
    ) -> Option<()> {
        let Form::Call {
            name,
            arguments,
            expand,
        } = &call.form
        else {
            return None;
        };
        match (name.as_str(), &arguments[..]) {
            ("merge", [maps]) if *expand => {
                let key = path.first()?.key()?;
                let all = self.value(maps, setting)?;
                let has_key = |map: &Value| map.entries().contains_key(key);
                let index = all.items().iter().rposition(has_key)?;
                self.follow(maps, setting, &before(at(index), path));
            }
            _ if *expand => return None,
            ("merge", _) => return self.in_merge(arguments, setting, path),
            ("try" | "coalesce" | "coalescelist", _) => {
                let is_taken = |value: Value| match name.as_str() {
                    "coalesce" => !value.is_null() && value != "".into(),
                    "coalescelist" => value.is_unknown() || !value.items().is_empty(),
                    _ => true,
                };
                for argument in arguments {
                    if self.value(argument, setting).is_some_and(is_taken) {
                        self.follow(argument, setting, path);
                        return Some(());
                    }
                    self.prospecting(|this| this.follow(argument, setting, path));
                }
                return None;
            }
            ("lookup", [map, key, default @ ..]) => {
                let key = self.selector(key, setting)?;
                let entries = self.value(map, setting).filter(Value::is_map)?;
                let is_there = entries.entries().contains_key(key.key()?);
                let within = before(key, path);
                if is_there {
                    self.follow(map, setting, &within);
                } else {
                    self.prospecting(|this| this.follow(map, setting, &within));
                    self.follow(default.first()?, setting, path);
                }
            }
            ("element", [list, index]) => {
                let length = i64::try_from(self.value(list, setting)?.items().len()).ok()?;
                let index = self
                    .value(index, setting)?
                    .int()?
                    .checked_rem_euclid(length)?;
                self.follow(list, setting, &before(at(index.try_into().ok()?), path));
            }
            ("one", [list]) => self.follow(list, setting, &before(at(0), path)),
            ("tomap" | "tostring" | "tonumber" | "tobool" | "nonsensitive", [only]) => {
                self.follow(only, setting, path);
            }
            ("zipmap", [keys, values]) => {
                let (key, rest) = path.split_first()?;
                let key = Value::from(key.key()?);
                let keys = self.value(keys, setting)?;
                let index = keys.items().iter().rposition(|own| own.same(&key))?;
                self.follow(values, setting, &before(at(index), rest));
            }
            ("yamldecode", [text]) => return self.in_text(text, Notation::Yaml, setting, path),
            ("jsondecode", [text]) => return self.in_text(text, Notation::Json, setting, path),
            _ => return self.in_list_call(call, name, arguments, setting, path),
        }
        Some(())
    }

    /// The last map that has the key decides, and any after it could.
    fn in_merge(&mut self, maps: &[Expr], setting: &Setting, path: &[Selector]) -> Option<()> {
        let key = path.first()?.key()?;
        let mut later = maps;
        for (index, map) in maps.iter().enumerate().rev() {
            let value = self.value(map, setting).filter(|it| !it.is_unknown())?;
            if value.entries().contains_key(key) {
                self.follow(map, setting, path);
                later = &maps[index + 1..];
                break;
            }
        }
        for map in later.iter().rev() {
            self.prospecting(|this| this.follow(map, setting, path));
        }
        Some(())
    }

    /// The functions whose result is a list of members of their arguments.
    fn in_list_call(
        &mut self,
        call: &Expr,
        name: &str,
        arguments: &[Expr],
        setting: &Setting,
        path: &[Selector],
    ) -> Option<()> {
        let lists = match name {
            "concat" | "setunion" => arguments,
            "flatten" | "values" | "tolist" | "toset" | "distinct" | "compact" | "sort"
            | "reverse" | "slice" => arguments.get(..1)?,
            _ => return None,
        };
        let Some((member, rest)) = path.split_first() else {
            if matches!(name, "flatten" | "values" | "slice") {
                return None;
            }
            if lists.len() > 1 {
                self.point_at(&self.place_of(&call.span, setting), setting);
            }
            for list in lists {
                self.follow(list, setting, &[]);
            }
            return Some(());
        };
        let result = self.value(call, setting)?;
        let mut position = member.position_in(&result)?;
        let member = Selector::Member(result.items()[position].clone());
        for list in lists {
            let value = self.value(list, setting)?;
            let way = match name {
                "flatten" => unflattened(&value, &mut position)?,
                "values" => vec![Selector::Key(value.entries().keys().nth(position)?.clone())],
                "concat" | "tolist" if position < value.items().len() => {
                    vec![member_at(&value, position)]
                }
                "concat" | "tolist" => {
                    position -= value.items().len();
                    continue;
                }
                _ if member.position_in(&value).is_some() => vec![member.clone()],
                _ => continue,
            };
            self.follow(list, setting, &[&way, rest].concat());
            return Some(());
        }
        None
    }

    /// `text` is what is decoded: a call of `file`, or a local that is one.
    fn in_text(
        &mut self,
        text: &Expr,
        notation: Notation,
        setting: &Setting,
        path: &[Selector],
    ) -> Option<()> {
        let scope = setting.frame.scope;
        let (text, setting) = match text.names()[..] {
            ["local", name] => {
                let local = self.module_at(scope)?.locals.get(name)?;
                (&local.value, &Setting::new(scope, &local.place))
            }
            _ => (text, setting),
        };
        let Form::Call {
            name, arguments, ..
        } = &text.form
        else {
            return None;
        };
        let ("file", [file]) = (name.as_str(), &arguments[..]) else {
            return None;
        };
        let route = if self.names_workspace(file, setting) {
            Route::WorkspaceFile
        } else {
            Route::Indirect
        };
        let file = plain_path(self.value(file, setting)?.some_text()?);
        self.by_route(route, |this| {
            this.in_data_file(scope, &file, notation, path)
        })
    }
}
