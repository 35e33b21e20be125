//! The instances that `count` and `for_each` make of a resource or a module.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use driftscope_model::Key;
use driftscope_model::address::module_prefix;

use super::datum::Datum;
use super::marks::Secrecy;
use super::{
    Evaluator, Frame, LARGEST_COUNT, Limit, Namespace, Reading, Trail, budget, expression,
};
use crate::hcl::Block;

/// The frame of an instance of which only the key is known.
fn frame_of(frame: &Frame, key: &Key) -> Frame {
    match key {
        Key::None => frame.clone(),
        Key::Index(index) => frame.with(
            "count",
            Datum::object([("index", (*index as usize).into())]),
            &Trail::new(),
        ),
        Key::Name(name) => frame.with("each", each(name, Datum::unknown("")), &Trail::new()),
    }
}

fn each(key: &str, value: Datum) -> Datum {
    Datum::object([("key", key.into()), ("value", value)])
}

impl Evaluator<'_> {
    fn pay_for_instances(&mut self, count: usize) -> Option<()> {
        if count > LARGEST_COUNT {
            self.budget.pass(Limit::Count);
            return None;
        }
        self.budget.spend(count * 100).ok()
    }

    /// The keys of `count` or `for_each`, each with its frame; `None` when they are not known.
    fn repetitions(&mut self, scope: usize, block: &Block) -> Option<Vec<(Key, Frame)>> {
        let address = if block.kind == "module" {
            let prefix = module_prefix(&self.scopes[scope].path);
            format!("{prefix}module.{}", block.label(0))
        } else {
            self.address_of(scope, block).without_key()
        };
        let frame = Frame::of(scope, block.place.file.clone());
        let saved = match self.inputs.reading {
            Reading::Masked(starring) => starring.instances.get(&address),
            Reading::Clear(_) | Reading::BeforeVersion1_6 => None,
        };
        let instances: Vec<_> = match saved {
            Some(keys) => {
                self.budget.spend(keys.len() * 100).ok()?;
                let instance = |key: &Key| (key.clone(), frame_of(&frame, key));
                keys.iter().map(instance).collect()
            }
            None => self.written_repetitions(block, frame)?,
        };
        let keys = instances.iter().map(|(key, _)| key.clone()).collect();
        self.noted.instances.insert(address, keys);
        Some(instances)
    }

    fn written_repetitions(&mut self, block: &Block, frame: Frame) -> Option<Vec<(Key, Frame)>> {
        if let Some(count) = block.body.attribute("count") {
            let (count, origin) = self.attribute(count, &frame);
            self.noted.placing.push(origin);
            let count = Secrecy::Plain.open(&count).count().ok()?;
            self.pay_for_instances(count)?;
            let instance = |key| {
                let frame = frame_of(&frame, &key);
                (key, frame)
            };
            return Some((0..count as u64).map(Key::Index).map(instance).collect());
        }
        if let Some(collection) = block.body.attribute("for_each") {
            let (collection, origin) = self.attribute(collection, &frame);
            self.noted.placing.push(origin.clone());
            let mut secrecy = Secrecy::Plain;
            let collection = secrecy.open(&collection);
            let pairs = expression::pairs(&collection).ok()?;
            self.pay_for_instances(pairs.len())?;
            let instance = |(key, value): (Datum, Datum)| {
                let key = match collection {
                    Datum::Entries(..) => key,
                    _ => Secrecy::Plain.open(&value),
                };
                let key = key.string().ok()?;
                let frame = frame.with(
                    "each",
                    each(&key, secrecy.close(value)),
                    &vec![origin.clone()],
                );
                Some((Key::Name(key.to_string()), frame))
            };
            return pairs.into_iter().map(instance).collect();
        }
        // OpenTofu's `enabled`.
        match block
            .body
            .block("lifecycle")
            .and_then(|lifecycle| lifecycle.body.attribute("enabled"))
        {
            Some(enabled)
                if !Secrecy::Plain
                    .open(&self.attribute(enabled, &frame).0)
                    .boolean()
                    .ok()? =>
            {
                Some(Vec::new())
            }
            _ => Some(vec![(Key::None, frame)]),
        }
    }

    /// When the keys are not known, those that exist stand in, and the flag is false.
    pub(super) fn resource_instances(
        &mut self,
        scope: usize,
        block: &Block,
    ) -> (Vec<(Key, Frame)>, bool) {
        if let Some(instances) = self.repetitions(scope, block) {
            return (instances, true);
        }
        let existing = self
            .world
            .get(&self.address_of(scope, block).without_key())
            .into_iter()
            .flat_map(BTreeMap::keys);
        let frame = Frame::of(scope, block.place.file.clone());
        (
            existing
                .map(|key| (key.clone(), frame_of(&frame, key)))
                .collect(),
            false,
        )
    }

    pub(super) fn module_instances(
        &mut self,
        scope: usize,
        name: &str,
    ) -> Option<Arc<BTreeMap<Key, usize>>> {
        if let Some(known) = self.scopes[scope].children.get(name) {
            return known.clone();
        }
        self.scopes[scope].children.insert(name.to_owned(), None);
        let parent = self.scopes[scope].module.clone();
        let call = parent.block(&format!("module.{name}"))?;
        let module = parent.children.get(name)?;
        let mut instances = BTreeMap::new();
        for (key, frame) in self.repetitions(scope, call)? {
            self.budget
                .spend(200 + 100 * self.scopes[scope].path.len())
                .ok()?;
            let path = [
                self.scopes[scope].path.clone(),
                vec![(name.to_owned(), key.clone())],
            ]
            .concat();
            self.budget
                .make(2 * budget::MAP + module_prefix(&path).len())
                .ok()?;
            instances.insert(key, self.scopes.len());
            self.scopes.push(Namespace {
                module: module.clone(),
                path,
                caller: Some(frame),
                values: HashMap::new(),
                children: HashMap::new(),
            });
        }
        let instances = Some(Arc::new(instances));
        self.scopes[scope]
            .children
            .insert(name.to_owned(), instances.clone());
        instances
    }
}
