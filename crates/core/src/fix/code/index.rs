//! What edits ask about the code as a whole. Each answer is worked out once, so that no edit scans the stack.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use driftscope_model::Address;
use driftscope_terraform::eval::origin::site::Trace;
use driftscope_terraform::eval::origin::tracer::Tracer;
use driftscope_terraform::hcl::{Attribute, Expr, Form, Module, Place};
use driftscope_terraform::stack::effects::Rewrites;
use driftscope_terraform::{Resource, Stack};

use super::audience::Audience;
use super::relocation::Relocations;
use crate::rules::Context;

/// How many resources are evaluated in all, to prove the values that a stack's findings offer to adopt.
const MOST_EVALUATED: usize = 20_000;

pub struct CodeIndex<'a> {
    pub stack: &'a Stack,
    instances: OnceCell<HashMap<String, Vec<&'a Resource>>>,
    /// By the module's directory: calls of one module have the same code.
    references: RefCell<HashMap<&'a str, Rc<References<'a>>>>,
    attributes: OnceCell<Attributes<'a>>,
    tracer: OnceCell<RefCell<Tracer<'a>>>,
    tried: RefCell<HashSet<Rewrites>>,
    audience: OnceCell<Audience>,
    relocations: OnceCell<Relocations>,
}

/// By file and offset.
type Attributes<'a> = BTreeMap<(&'a str, usize), (&'a Module, &'a Attribute)>;

#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub attribute: &'a Attribute,
    pub expression: &'a Expr,
}

/// A module's references, by their leading names.
pub struct References<'a>(BTreeMap<Vec<&'a str>, Vec<Reference<'a>>>);

impl<'a> CodeIndex<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        Self {
            stack,
            instances: OnceCell::new(),
            references: RefCell::default(),
            attributes: OnceCell::new(),
            tracer: OnceCell::new(),
            tried: RefCell::default(),
            audience: OnceCell::new(),
            relocations: OnceCell::new(),
        }
    }

    pub fn audience(&self) -> &Audience {
        self.audience.get_or_init(|| Audience::of(self.stack))
    }

    pub fn relocations(&self, context: &Context) -> &Relocations {
        self.relocations.get_or_init(|| Relocations::of(context))
    }

    /// All that the lines of this resource's block make, in every call of its module.
    pub fn made_with(&self, address: &Address) -> Vec<&'a Resource> {
        let block = self.stack.config.block_of(address);
        let calls = block.map_or(&[][..], |block| self.audience().calls_of(&block.place.file));
        if calls.is_empty() {
            return self.instances_of(&address.block()).to_vec();
        }
        let name = address.local_name();
        let mut made = Vec::new();
        for call in calls {
            made.extend(self.instances_of(&format!("{call}.{name}")));
        }
        made
    }

    /// The instances of a block, in all instances of its module. `block` is as `Address::block` gives it.
    pub fn instances_of(&self, block: &str) -> &[&'a Resource] {
        let instances = self.instances.get_or_init(|| {
            let mut instances = HashMap::<_, Vec<_>>::new();
            for resource in &self.stack.resources {
                let block = resource.address.block();
                instances.entry(block).or_default().push(resource);
            }
            instances
        });
        instances.get(block).map_or(&[], Vec::as_slice)
    }

    pub fn references_in(&self, module: &'a Module) -> Rc<References<'a>> {
        self.references
            .borrow_mut()
            .entry(&module.directory)
            .or_insert_with(|| Rc::new(References::of(module)))
            .clone()
    }

    /// The attribute that the place is in, with its module.
    pub fn attribute_at(&self, place: &Place) -> Option<(&'a Module, &'a Attribute)> {
        let attributes = self.attributes.get_or_init(|| {
            let mut attributes = Attributes::new();
            for module in self.stack.config.modules() {
                for attribute in module.all_attributes() {
                    let start = (&*attribute.place.file, attribute.place.span.start);
                    attributes.entry(start).or_insert((module, attribute));
                }
            }
            attributes
        });
        let (file, _) = self.stack.config.sources.get_key_value(&*place.file)?;
        let mut before = attributes.range((file.as_str(), 0)..=(file.as_str(), place.span.start));
        let (_, (module, attribute)) = before.next_back()?;
        let is_inside = attribute.place.span.contains(&place.span.start);
        is_inside.then_some((module, attribute))
    }

    pub fn trace(&self, resource: &Resource, path: &[String]) -> Trace {
        let tracer = self.tracer.get_or_init(|| self.stack.tracer().into());
        tracer.borrow_mut().trace(resource, path)
    }

    /// Whether one more edit may be evaluated just to offer it. Each costs as much as the whole stack.
    pub fn affords(&self, rewrites: &Rewrites) -> bool {
        let most = (MOST_EVALUATED / self.stack.resources.len().max(1)).clamp(5, 50);
        let mut tried = self.tried.borrow_mut();
        tried.contains(rewrites) || tried.len() < most && tried.insert(rewrites.clone())
    }
}

impl<'a> References<'a> {
    fn of(module: &'a Module) -> Self {
        let mut references = BTreeMap::<_, Vec<_>>::new();
        for attribute in module.all_attributes() {
            for expression in attribute.value.descendants() {
                if matches!(expression.form, Form::Traversal(..)) {
                    let reference = Reference {
                        attribute,
                        expression,
                    };
                    let names = expression.names();
                    references.entry(names).or_default().push(reference);
                }
            }
        }
        Self(references)
    }

    /// The references to the value with these names, or to a part of it.
    pub fn within(&'a self, names: &'a [&'a str]) -> impl Iterator<Item = Reference<'a>> {
        self.0
            .range(names.to_vec()..)
            .take_while(move |(other, _)| other.starts_with(names))
            .flat_map(|(_, references)| references.iter().copied())
    }
}
