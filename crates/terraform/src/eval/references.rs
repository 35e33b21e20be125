//! What names stand for: variables, locals, module outputs and resources.

use std::sync::Arc;

use driftscope_model::{Address, Key, Value};

use super::Failure::{self, Invalid};
use super::datum::{Datum, Keying, NULL, Source};
use super::marks::{self, Secrecy, is_sensitive};
use super::{
    Computed, Derivation, Evaluator, Frame, META_ARGUMENTS, Origin, Reading, Traced, Trail, budget,
};
use crate::hcl::{Accessor, Block, Expr};

/// The value of a variable or an output, with the marks that its declaration gives it.
fn as_declared(block: &Block, value: Datum) -> Datum {
    match Secrecy::declared_by(block) {
        Secrecy::Plain if is_sensitive(block) => marks::mark_texts(value, |_| true),
        secrecy => secrecy.close(value),
    }
}

fn secrecy_of(block: Option<&Block>) -> Secrecy {
    if block.is_some_and(is_sensitive) {
        Secrecy::Sensitive
    } else {
        Secrecy::Plain
    }
}

/// A value that no expression stands behind.
fn untraced(value: Datum, file: &Arc<str>) -> Traced {
    let origin = Origin::new(Derivation::Argument, file, &(0..0), &value, Trail::new());
    (value, origin)
}

fn field(access: Option<&Accessor>) -> Option<&str> {
    match access {
        Some(Accessor::Field(name)) => Some(name),
        _ => None,
    }
}

/// Instances as one value: the object itself, a list for `count`, a map for `for_each`.
fn gathered(block: &Block, instances: Vec<(Key, Datum)>) -> Datum {
    if block.body.attribute("count").is_some() {
        Datum::tuple(instances.into_iter().map(|(_, value)| value))
    } else if block.body.attribute("for_each").is_some() {
        let named = instances.into_iter().filter_map(|(key, value)| {
            if let Key::Name(name) = key {
                Some((name, value))
            } else {
                None
            }
        });
        Datum::object(named)
    } else {
        instances
            .into_iter()
            .next()
            .map_or(NULL, |(_, value)| value)
    }
}

impl Evaluator<'_> {
    pub(super) fn reference(
        &mut self,
        root: &str,
        accesses: &[Accessor],
        whole: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        if let Some((_, value, source)) =
            frame.bindings.iter().rev().find(|(name, ..)| name == root)
        {
            trail.extend(source.iter().cloned());
            return self.traverse(value.clone(), accesses, frame, trail);
        }
        let Some(name) = field(accesses.first()) else {
            return Err(Failure::Unknown);
        };
        let rest = &accesses[1..];
        let (value, origin) = match (root, name) {
            ("var", _) => self.variable(frame.scope, name),
            ("local", _) => self.local(frame.scope, name),
            ("module", _) => return self.module(name, rest, frame, trail),
            ("terraform" | "tofu", "workspace" | "env") => return Ok(self.inputs.workspace.into()),
            ("path", "cwd") => return Ok(self.root_directory()?.into()),
            ("path", "root") => return Ok(".".into()),
            ("path", "module") => {
                let directory = &self.scopes[frame.scope].module.directory;
                return Ok(if directory.is_empty() { "." } else { directory }.into());
            }
            ("data", _) => match field(rest.first()) {
                Some(label) => {
                    return self.resource(
                        &format!("data.{name}.{label}"),
                        &rest[1..],
                        whole,
                        frame,
                        trail,
                    );
                }
                None => return Err(Failure::Unknown),
            },
            _ => {
                return self.resource(
                    &format!("resource.{root}.{name}"),
                    rest,
                    whole,
                    frame,
                    trail,
                );
            }
        };
        trail.push(origin);
        self.traverse(value, rest, frame, trail)
    }

    fn cached(
        &mut self,
        scope: usize,
        name: String,
        secrecy: Secrecy,
        compute: impl FnOnce(&mut Self) -> Option<Traced>,
    ) -> Traced {
        let sensitive = secrecy == Secrecy::Sensitive;
        let computed = match self.scopes[scope].values.get(&name) {
            Some(Some(known)) => return known.clone(),
            Some(None) => None,
            None => {
                self.scopes[scope].values.insert(name.clone(), None);
                compute(self)
            }
        };
        let (value, parts) = computed.map_or_else(
            || (Datum::unknown(&name), Trail::new()),
            |(value, origin)| (value, vec![origin]),
        );
        let origin = Origin::new(
            Derivation::Named {
                name: name.clone(),
                sensitive,
            },
            &"".into(),
            &(0..0),
            &value,
            parts,
        );
        if sensitive {
            self.note_sensitive(&value, &origin);
        }
        self.scopes[scope]
            .values
            .insert(name, Some((value.clone(), origin.clone())));
        (value, origin)
    }

    /// Marks the parts of a named value that are known to be used as secrets elsewhere.
    fn with_known_secrets(&mut self, value: Datum) -> Datum {
        let Reading::Clear(secrets) = self.inputs.reading else {
            return value;
        };
        marks::mark_texts(value, |text| {
            let is_secret = secrets.contains(text);
            if !is_secret {
                self.noted.named.insert(text.clone());
            }
            is_secret
        })
    }

    pub(super) fn variable(&mut self, scope: usize, name: &str) -> Traced {
        let module = self.scopes[scope].module.clone();
        let declaration = module.block(&format!("variable.{name}"));
        let secrecy = secrecy_of(declaration);
        self.cached(scope, format!("var.{name}"), secrecy, |this| {
            let body = &declaration?.body;
            let nullable = body.literal("nullable").boolean() != Some(false);
            let (value, origin) = match this.given(scope, name) {
                Some((value, origin)) if nullable || !value.is_null() => (value, origin),
                _ => this.attribute(body.attribute("default")?, &Frame::of(scope, "".into())),
            };
            let value = match body.expr("type").and_then(|wanted| this.constraint(wanted)) {
                Some(constraint) if !value.is_opaque() => {
                    let converted = constraint.apply(&value, &mut this.budget);
                    converted.unwrap_or_else(|_| Datum::unknown(&format!("var.{name}")))
                }
                Some(_) | None => value,
            };
            let value = this.with_known_secrets(as_declared(declaration?, value));
            Some((value, origin))
        })
    }

    /// What the calling block gives a variable, or for the root module, the user.
    fn given(&mut self, scope: usize, name: &str) -> Option<Traced> {
        let Some(caller) = self.scopes[scope].caller.clone() else {
            let value = self.inputs.variables.get(name)?;
            return Some(untraced(Datum::import(value, Source::Written), &"".into()));
        };
        let (call, _) = self.scopes[scope].path.last()?;
        let parent = self.scopes[caller.scope].module.clone();
        let call = parent.block(&format!("module.{call}"))?;
        Some(self.attribute(call.body.attribute(name)?, &caller))
    }

    fn local(&mut self, scope: usize, name: &str) -> Traced {
        let module = self.scopes[scope].module.clone();
        self.cached(scope, format!("local.{name}"), Secrecy::Plain, |this| {
            let frame = Frame::of(scope, "".into());
            let (value, origin) = this.attribute(module.locals.get(name)?, &frame);
            Some((this.with_known_secrets(value), origin))
        })
    }

    pub(super) fn output(&mut self, scope: usize, name: &str) -> Traced {
        let module = self.scopes[scope].module.clone();
        let block = module.block(&format!("output.{name}"));
        let label = self.scopes[scope].path.last().map_or_else(
            || format!("output.{name}"),
            |(call, _)| format!("module.{call}.{name}"),
        );
        self.cached(scope, label, secrecy_of(block), |this| {
            let frame = Frame::of(scope, "".into());
            let (value, origin) = this.attribute(block?.body.attribute("value")?, &frame);
            Some((as_declared(block?, value), origin))
        })
    }

    /// Takes the key off the front of the accesses of a repeated block, if it is known.
    fn take_key<'e>(
        &mut self,
        block: &Block,
        accesses: &'e [Accessor],
        frame: &Frame,
    ) -> Option<(Key, &'e [Accessor])> {
        let counted = block.body.attribute("count").is_some();
        let keyed = block.body.attribute("for_each").is_some();
        let key = match accesses.first() {
            _ if !counted && !keyed => return Some((Key::None, accesses)),
            Some(Accessor::Index(index)) => self.evaluate(index, frame, &mut Trail::new()).ok()?,
            Some(Accessor::Field(name)) if keyed => name.as_str().into(),
            _ => return None,
        };
        let key = Secrecy::Plain.open(&key);
        Some((
            if counted {
                Key::Index(key.count().ok()? as u64)
            } else {
                Key::Name(key.string().ok()?.to_string())
            },
            &accesses[1..],
        ))
    }

    /// Only the output that is named is evaluated, since a module's inputs may depend on its other outputs.
    fn module(
        &mut self,
        name: &str,
        accesses: &[Accessor],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let parent = self.scopes[frame.scope].module.clone();
        let (Some(call), Some(instances)) = (
            parent.block(&format!("module.{name}")),
            self.module_instances(frame.scope, name),
        ) else {
            return Err(Failure::Unknown);
        };
        let Some((key, rest)) = self.take_key(call, accesses, frame) else {
            let all = instances
                .iter()
                .map(|(key, scope)| (key.clone(), self.all_outputs(*scope, trail)))
                .collect();
            return self.traverse(gathered(call, all), accesses, frame, trail);
        };
        let scope = *instances.get(&key).ok_or(Invalid)?;
        let Some(output) = field(rest.first()) else {
            let all = self.all_outputs(scope, trail);
            return self.traverse(all, rest, frame, trail);
        };
        let (value, origin) = self.output(scope, output);
        trail.push(origin);
        self.traverse(value, &rest[1..], frame, trail)
    }

    fn all_outputs(&mut self, scope: usize, trail: &mut Trail) -> Datum {
        let module = self.scopes[scope].module.clone();
        let outputs = module.blocks_of("output").map(|block| {
            let (value, origin) = self.output(scope, block.label(0));
            let _ = self.budget.spend(4);
            trail.push(origin);
            (block.label(0).to_owned(), value)
        });
        Datum::object(outputs)
    }

    fn resource(
        &mut self,
        name: &str,
        accesses: &[Accessor],
        whole: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let module = self.scopes[frame.scope].module.clone();
        let Some(block) = module.block(name) else {
            return Err(Failure::Unknown);
        };
        let address = self.address_of(frame.scope, block);
        let (all, _) = self.cached(frame.scope, name.to_owned(), Secrecy::Plain, |this| {
            let value = this.objects(frame.scope, block, &address);
            Some(untraced(value, &frame.file))
        });
        let (key, rest) = self
            .take_key(block, accesses, frame)
            .unwrap_or((Key::None, accesses.get(1..).unwrap_or_default()));
        let outcome = self.traverse(all, accesses, frame, &mut Trail::new());
        let step = Derivation::Read {
            resource: Address { key, ..address }.to_string(),
            attribute: field(rest.first()).map(str::to_owned),
        };
        let unknown = outcome
            .as_ref()
            .is_ok_and(|value| value.is_unknown() || value.children().any(Datum::is_unknown));
        trail.push(Arc::new(Origin {
            step,
            file: frame.file.clone(),
            span: whole.span.clone(),
            unknown,
            parts: Trail::new(),
        }));
        outcome
    }

    /// Each instance as the world has it; one that does not exist yet has its arguments and nothing else.
    fn objects(&mut self, scope: usize, block: &Block, address: &Address) -> Datum {
        let (instances, certain) = self.resource_instances(scope, block);
        if !certain && instances.is_empty() {
            return Datum::unknown(&address.to_string());
        }
        let existing = self.world.get(&address.without_key());
        let object = |(key, frame): (Key, Frame)| {
            let label = format!("{address}{key}");
            let value = match existing.and_then(|existing| existing.get(&key)) {
                Some(value) => stored(address, &label, value),
                None => self
                    .planned(block, &frame, address, &label)
                    .unwrap_or_else(|_| Datum::unknown(&label)),
            };
            (key, value)
        };
        gathered(block, instances.into_iter().map(object).collect())
    }

    fn planned(
        &mut self,
        block: &Block,
        frame: &Frame,
        address: &Address,
        label: &str,
    ) -> Computed {
        let (arguments, _) = self.body(&block.body, frame, META_ARGUMENTS);
        let size = self.budget.weigh([&arguments])?;
        self.budget.make(budget::MAP + size)?;
        let mut arguments = arguments.export();
        // The provider fills in nested blocks, so their settings alone would mislead.
        for nested in &block.body.blocks {
            arguments.remove(nested.sets());
        }
        let known = stored(address, label, &arguments).entries().clone();
        Ok(Datum::keyed(Keying::Planned(label.into()), known))
    }
}

/// An object as a provider holds it. What is unknown deep within it says whose it is.
fn stored(address: &Address, label: &str, object: &Value) -> Datum {
    let is_nameless = |leaf: &Value| matches!(leaf, Value::Unknown(text) if text.is_empty());
    let named = object.map_leaves(&|_, leaf| is_nameless(leaf).then(|| Value::unknown(label)));
    Datum::import(
        &marks::mark_attributes(&address.type_name, &named),
        Source::Stored,
    )
}
