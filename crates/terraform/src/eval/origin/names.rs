//! Follows a value through what names stand for: members, locals, variables, module outputs and files.

use std::rc::Rc;

use driftscope_model::Key;

use super::site::{Hindrance, Holder, Notation};
use super::tracer::{Binding, Bound, DataFile, Selector, Setting, Tracer, before, vacancy};
use crate::document;
use crate::hcl::ast::Lines;
use crate::hcl::{self, Accessor, Block, Expr, Form, Place};

/// How many locals may stand between an expression and the workspace's name.
const MOST_ALIASES: usize = 8;

/// A variable file in HCL, as one object.
fn assignments(file: &str, text: &str) -> Option<Expr> {
    let entries = hcl::parse(file, text).ok()?.attributes.into_iter();
    let pairs = entries.map(|entry| {
        let start = entry.place.span.start;
        let key = Expr {
            span: start..start + entry.name.len(),
            form: Form::Literal(entry.name.into()),
        };
        (key, entry.value)
    });
    Some(Expr {
        form: Form::Object(pairs.collect()),
        span: 0..text.len(),
    })
}

impl Tracer<'_> {
    pub(super) fn in_reference(
        &mut self,
        reference: &Expr,
        setting: &Setting,
        path: &[Selector],
    ) -> Option<()> {
        let (root, accesses) = match &reference.form {
            Form::Traversal(root, accesses) => (&**root, &accesses[..]),
            _ => (reference, &[][..]),
        };
        let mut whole = Vec::new();
        for access in accesses {
            whole.push(match access {
                Accessor::Field(name) => Selector::Key(name.clone()),
                Accessor::Index(index) => self.selector(index, setting)?,
                Accessor::Splat | Accessor::FieldSplat => return None,
            });
        }
        whole.extend_from_slice(path);
        let Form::Name(root) = &root.form else {
            self.follow(root, setting, &whole);
            return Some(());
        };
        if let Some(binding) = setting.bindings.iter().rfind(|bound| bound.name == root) {
            return self.in_member(binding, &whole);
        }
        let scope = setting.frame.scope;
        let module = self.module_at(scope)?;
        let (name, rest) = whole.split_first()?;
        let name = name.key()?;
        match root.as_str() {
            "local" => {
                let local = module.locals.get(name)?;
                self.follow(&local.value, &Setting::new(scope, &local.place), rest);
                Some(())
            }
            "var" => self.in_variable(scope, module.block(&format!("variable.{name}"))?, rest),
            "module" => self.in_output(scope, module.block(&format!("module.{name}"))?, rest),
            _ => None,
        }
    }

    pub(super) fn selector(&mut self, key: &Expr, setting: &Setting) -> Option<Selector> {
        let text = self.value(key, setting)?.scalar()?;
        Some(if self.names_workspace(key, setting) {
            Selector::Workspace(text)
        } else {
            Selector::Key(text)
        })
    }

    /// Whether the expression is the workspace's name, or a text with that in it, and so differs for each workspace.
    pub(super) fn names_workspace(&self, expression: &Expr, setting: &Setting) -> bool {
        let mut pending = vec![expression];
        let locals = self.module_at(setting.frame.scope).map(|it| &it.locals);
        let mut aliases = 0;
        while let Some(next) = pending.pop() {
            match (&next.form, &next.names()[..]) {
                (_, ["terraform" | "tofu", "workspace"]) => return true,
                (Form::Template(parts), _) => pending.extend(parts),
                (Form::Traversal(_, steps), ["local", name])
                    if steps.len() == 1 && aliases < MOST_ALIASES =>
                {
                    aliases += 1;
                    let local = locals.and_then(|locals| locals.get(*name));
                    pending.extend(local.map(|local| &local.value));
                }
                _ => {}
            }
        }
        false
    }

    pub(super) fn in_member(&mut self, binding: &Binding, path: &[Selector]) -> Option<()> {
        let (is_key, rest) = match binding.part {
            Bound::Key => (true, path),
            Bound::Value => (false, path),
            Bound::Pair => (path.first()?.key()? == "key", &path[1..]),
        };
        let path = before(binding.member.clone(), rest);
        let follow = |this: &mut Self| this.follow(binding.collection, &binding.setting, &path);
        // The key of a set's member is that member. Any other is no value, though it is written beside one.
        if is_key && binding.member.key().is_some() {
            self.pointing(follow);
            return None;
        }
        follow(self);
        Some(())
    }

    fn in_output(&mut self, scope: usize, call: &Block, path: &[Selector]) -> Option<()> {
        let instances = self.evaluator.module_instances(scope, call.label(0))?;
        let (scope, path) = match instances.get(&Key::None) {
            Some(only) => (*only, path),
            None => {
                let key = path.first()?.key()?;
                let counted = || instances.get(&Key::Index(key.parse().ok()?));
                let named = instances.get(&Key::Name(key.to_owned()));
                (*named.or_else(counted)?, &path[1..])
            }
        };
        let (name, rest) = path.split_first()?;
        let output = (self.module_at(scope)?).block(&format!("output.{}", name.key()?))?;
        let value = output.body.attribute("value")?;
        self.follow(&value.value, &Setting::new(scope, &value.place), rest);
        Some(())
    }

    fn in_variable(&mut self, scope: usize, variable: &Block, path: &[Selector]) -> Option<()> {
        let call = self.evaluator.path_of(scope).last().cloned();
        let Some((frame, (call, key))) = self.evaluator.caller_of(scope).zip(call) else {
            return self.in_root_variable(variable, path);
        };
        let call = (self.module_at(frame.scope)?).block(&format!("module.{call}"))?;
        let caller = self.instance(call, &key, frame);
        let name = variable.label(0);
        if let Some(argument) = call.body.attribute(name) {
            self.in_attribute(argument, &caller, path);
            return Some(());
        }
        // A module's default is for all who call it, now and later. The call is where this one's value belongs.
        let default = variable.body.attribute("default")?;
        let default = self.value(&default.value, &Setting::new(scope, &default.place))?;
        let keys: Vec<_> = path
            .iter()
            .filter_map(Selector::key)
            .map(str::to_owned)
            .collect();
        if path.is_empty() || !default.at(&keys).is_null() {
            self.point_at(&call.place, &caller);
        }
        self.vacant_argument(call, &caller, name, default, path);
        Some(())
    }

    fn in_root_variable(&mut self, variable: &Block, path: &[Selector]) -> Option<()> {
        let name = variable.label(0);
        if let Some(file) = self.stack.inputs.variables.files.get(name) {
            let notation = Notation::of_variable_file(file);
            let path = before(Selector::Key(name.to_owned()), path);
            return self.in_data_file(0, file, notation, &path);
        }
        let default = variable.body.attribute("default");
        let Some(default) = default.filter(|_| self.stack.is_at_default(name)) else {
            self.hinder(Hindrance::Given(name.to_owned()));
            return None;
        };
        let setting = Setting::new(0, &default.place);
        let value = self.value(&default.value, &setting)?;
        if let Some(slot) = vacancy(Holder::VariableFile, name, value, path) {
            self.prospecting(|this| this.add_site(variable.place.clone(), &setting, slot));
        }
        self.follow(&default.value, &setting, path);
        Some(())
    }

    pub(super) fn in_data_file(
        &mut self,
        scope: usize,
        file: &str,
        notation: Notation,
        path: &[Selector],
    ) -> Option<()> {
        let text = self.stack.text_to_edit(file)?;
        let parsed = self.data_files.entry(file.to_owned()).or_insert_with(|| {
            let root = match notation {
                Notation::Hcl => assignments(file, text)?,
                Notation::Yaml | Notation::Json => document::outline(text)?,
            };
            let lines = Lines::new(file, text);
            Some(Rc::new(DataFile {
                root,
                lines,
                notation,
            }))
        });
        let data = parsed.clone()?;
        let place: Place = data.lines.place(0..0);
        let setting = Setting {
            data: Some(&data),
            ..Setting::new(scope, &place)
        };
        self.follow(&data.root, &setting, path);
        Some(())
    }
}
