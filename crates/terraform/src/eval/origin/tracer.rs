//! Traces one value of one instance back through the code, taking the ways that evaluation took.

use std::collections::HashMap;
use std::rc::Rc;

use driftscope_model::{Key, Value};

use super::probe::with_name;
use super::site::{Hindrance, Holder, Notation, Route, Site, Slot, Trace};
use crate::Stack;
use crate::eval::{Evaluator, Frame};
use crate::hcl::ast::Lines;
use crate::hcl::{Attribute, Block, Expr, Module, Place, Span};

/// One step into a value.
#[derive(Clone)]
pub(super) enum Selector {
    /// A key, or a position in a list.
    Key(String),
    /// A key that the workspace's name gave.
    Workspace(String),
    /// The member with this value, where positions are not kept.
    Member(Value),
}

/// A variable file or a document.
pub(super) struct DataFile {
    pub root: Expr,
    pub lines: Lines,
    pub notation: Notation,
}

/// Where an expression stands, and what its names mean.
#[derive(Clone)]
pub(super) struct Setting<'e> {
    pub frame: Frame,
    /// Of the attribute that it is part of.
    pub place: &'e Place,
    pub data: Option<&'e DataFile>,
    pub bindings: Vec<Binding<'e>>,
}

/// A name for one member of a collection.
#[derive(Clone)]
pub(super) struct Binding<'e> {
    pub name: &'e str,
    pub part: Bound,
    pub collection: &'e Expr,
    pub setting: Rc<Setting<'e>>,
    pub member: Selector,
}

#[derive(Clone, Copy)]
pub(super) enum Bound {
    Key,
    Value,
    /// An object with both, as `each` is.
    Pair,
}

/// A module instance, and a node of its syntax tree.
type Spot<T> = (usize, *const T);
/// By the key or position that a `for` gives it, the key and value that each member was made from.
pub(super) type Expansion = HashMap<String, (Value, Value)>;

pub struct Tracer<'a> {
    pub(super) stack: &'a Stack,
    pub(super) evaluator: Evaluator<'a>,
    /// These make the tracing of all instances of a block no slower than their evaluation.
    values: HashMap<Spot<Expr>, Option<Value>>,
    pub(super) frames: HashMap<Spot<Block>, HashMap<Key, Frame>>,
    pub(super) expansions: HashMap<Spot<Expr>, Option<Rc<Expansion>>>,
    pub(super) data_files: HashMap<String, Option<Rc<DataFile>>>,
    pub(super) found: Trace,
    /// How the search came to where it is.
    route: Route,
    pub(super) depth: usize,
    pub(super) steps: usize,
}

impl Selector {
    /// For a member as `for` and `for_each` name it.
    pub fn of(collection: &Value, key: &Value) -> Self {
        match collection {
            Value::Set(_) => Self::Member(key.clone()),
            _ => Self::Key(key.to_string()),
        }
    }

    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) | Self::Workspace(key) => Some(key),
            Self::Member(_) => None,
        }
    }

    pub fn position_in(&self, list: &Value) -> Option<usize> {
        let items = list.items();
        match self {
            Self::Member(member) => (items.iter().position(|item| item == member))
                .or_else(|| items.iter().position(|item| converts_to(item, member))),
            Self::Key(key) | Self::Workspace(key) => {
                key.parse().ok().filter(|index| *index < items.len())
            }
        }
    }
}

/// A variable's type may have added optional attributes to what was written.
fn converts_to(written: &Value, member: &Value) -> bool {
    let mut entries = written.entries().iter();
    written.same(member)
        || written.is_map() && entries.all(|(key, own)| converts_to(own, &member[key.as_str()]))
}

/// The keys and values that `for` and `for_each` go through.
pub(super) fn members(collection: &Value) -> Option<Vec<(Value, Value)>> {
    let items = collection.items().iter().cloned();
    let entries = collection.entries().iter();
    Some(match collection {
        Value::Set(_) => items.map(|item| (item.clone(), item)).collect(),
        Value::List(_) => (0_usize..).map(Value::from).zip(items).collect(),
        Value::Map(_) => entries
            .map(|(key, value)| (key.into(), value.into()))
            .collect(),
        _ => return None,
    })
}

pub(super) fn before(first: Selector, rest: &[Selector]) -> Vec<Selector> {
    [&[first], rest].concat()
}

impl<'e> Setting<'e> {
    pub fn new(scope: usize, place: &'e Place) -> Self {
        Self {
            frame: Frame::of(scope, place.file.clone()),
            place,
            data: None,
            bindings: Vec::new(),
        }
    }

    /// The setting in which a name stands for the member at `key` of a collection in this one.
    pub fn bind(
        &self,
        (name, part): (&'e str, Bound),
        collection: &'e Expr,
        member: Selector,
    ) -> Self {
        let mut inner = self.clone();
        inner.bindings.push(Binding {
            name,
            part,
            collection,
            setting: Rc::new(self.clone()),
            member,
        });
        inner
    }

    pub fn give(&mut self, name: &str, value: &Value) {
        self.frame = with_name(&self.frame, name, value);
    }

    /// What an expression's value can be remembered by, if no bound name goes into it.
    pub fn spot(&self, expression: &Expr) -> Option<Spot<Expr>> {
        let spot = (self.frame.scope, std::ptr::from_ref(expression));
        self.frame.bindings.is_empty().then_some(spot)
    }
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(stack: &'a Stack, evaluator: Evaluator<'a>) -> Self {
        Self {
            stack,
            evaluator,
            values: HashMap::new(),
            frames: HashMap::new(),
            expansions: HashMap::new(),
            data_files: HashMap::new(),
            found: Trace::default(),
            route: Route::Direct,
            depth: 0,
            steps: 0,
        }
    }

    /// What one search finds.
    pub(super) fn search(&mut self, search: impl FnOnce(&mut Self) -> Option<()>) -> Trace {
        self.steps = 0;
        search(self);
        std::mem::take(&mut self.found)
    }

    pub(super) fn module_at(&self, scope: usize) -> Option<&'a Module> {
        self.stack.config.module_of(self.evaluator.path_of(scope))
    }

    pub(super) fn in_attribute(
        &mut self,
        attribute: &Attribute,
        setting: &Setting,
        path: &[Selector],
    ) {
        let setting = Setting {
            place: &attribute.place,
            ..setting.clone()
        };
        self.follow(&attribute.value, &setting, path);
    }

    /// `None` where Terraform would raise an error.
    pub(super) fn value(&mut self, expression: &Expr, setting: &Setting) -> Option<Value> {
        let spot = setting.spot(expression);
        if let Some(known) = spot.and_then(|spot| self.values.get(&spot)) {
            return known.clone();
        }
        let value = self.evaluator.probe(expression, &setting.frame);
        self.values.extend(spot.map(|spot| (spot, value.clone())));
        value
    }

    pub(super) fn place_of(&self, span: &Span, setting: &Setting) -> Place {
        let file = &setting.place.file;
        let place = match setting.data {
            Some(data) => Some(data.lines.place(span.clone())),
            None if file.ends_with(".json") => None,
            None => self.stack.config.place(file, span),
        };
        place.unwrap_or_else(|| setting.place.clone())
    }

    fn is_downloaded(&self, setting: &Setting) -> bool {
        let file = &*setting.place.file;
        let module = self.module_at(setting.frame.scope);
        let downloaded = module.filter(|module| module.downloaded);
        // A downloaded module may read a file of the user's, and the user's code one of that module's.
        file.contains(".terraform/")
            || downloaded.is_some_and(|module| {
                setting.data.is_none() || file.starts_with(&format!("{}/", module.directory))
            })
    }

    /// Notes that the value is written here, unless an earlier place was found.
    pub(super) fn point_at(&mut self, place: &Place, setting: &Setting) {
        if self.found.place.is_none() && !self.is_downloaded(setting) {
            self.found.place = Some(place.clone());
        }
    }

    pub(super) fn hinder(&mut self, hindrance: Hindrance) {
        self.found.hindrance.get_or_insert(hindrance);
    }

    pub(super) fn add_site(&mut self, place: Place, setting: &Setting, slot: Slot) {
        if self.is_downloaded(setting) {
            self.hinder(Hindrance::Downloaded(place));
        } else if setting.data.is_none() && place.file.ends_with(".json") {
            self.hinder(Hindrance::Json(place));
        } else {
            self.found.sites.push(Site {
                place,
                notation: setting.data.map_or(Notation::Hcl, |data| data.notation),
                slot,
                route: self.route.clone(),
            });
        }
    }

    pub(super) fn vacant_argument(
        &mut self,
        block: &Block,
        setting: &Setting,
        name: &str,
        default: Value,
        path: &[Selector],
    ) {
        let has_attributes = !block.body.attributes.is_empty();
        if let Some(slot) = vacancy(Holder::Block { has_attributes }, name, default, path) {
            self.add_site(block.place.clone(), setting, slot);
        }
    }

    /// What is found meanwhile was reached by this route.
    pub(super) fn by_route<T>(&mut self, route: Route, search: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.route, route);
        let found = search(self);
        self.route = outer;
        found
    }

    pub(super) fn indirectly<T>(&mut self, search: impl FnOnce(&mut Self) -> T) -> T {
        match self.route {
            Route::Direct => self.by_route(Route::Indirect, search),
            Route::Indirect | Route::WorkspaceKey(_) | Route::WorkspaceFile => search(self),
        }
    }

    /// Looks for the place alone: an edit on this way would not give the value.
    pub(super) fn pointing(&mut self, search: impl FnOnce(&mut Self)) {
        let sites = self.found.sites.len();
        search(self);
        self.found.sites.truncate(sites);
    }

    /// Looks for sites alone: the value does not come this way now, but could.
    pub(super) fn prospecting(&mut self, search: impl FnOnce(&mut Self)) {
        let (place, hindrance) = (self.found.place.take(), self.found.hindrance.take());
        search(self);
        (self.found.place, self.found.hindrance) = (place, hindrance);
    }
}

pub(super) fn vacancy(
    holder: Holder,
    name: &str,
    default: Value,
    path: &[Selector],
) -> Option<Slot> {
    let path = path.iter().map(|step| step.key().map(str::to_owned));
    Some(Slot::Vacant {
        holder,
        name: name.to_owned(),
        default,
        path: path.collect::<Option<_>>()?,
    })
}
