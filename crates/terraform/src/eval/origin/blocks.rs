//! Where a trace starts: a resource's block, its nested blocks, and what makes its instances.

use driftscope_model::address::module_prefix;
use driftscope_model::{Key, Value, object};

use super::site::{Hindrance, Slot, Trace};
use super::tracer::{Bound, Selector, Setting, Tracer, members};
use crate::Resource;
use crate::eval::Frame;
use crate::hcl::{Block, Expr, Place};

impl<'a> Tracer<'a> {
    /// `path` is into the resource's arguments, where nested blocks are lists.
    pub fn trace(&mut self, resource: &Resource, path: &[String]) -> Trace {
        let value = |depth| resource.arguments().at(&path[..depth]);
        let selector = |(depth, step): (usize, &String)| match value(depth) {
            Value::Set(_) => Selector::Member(value(depth + 1).clone()),
            _ => Selector::Key(step.clone()),
        };
        let selectors: Vec<_> = path.iter().enumerate().map(selector).collect();
        let mut found = self.search(|this| {
            let (block, setting) = this.own_instance(resource)?;
            this.in_block(block, &setting, &selectors)
        });
        if let [tags, key] = path
            && tags == "tags"
            && value(2).is_null()
            && !resource.provider.default_tags[key.as_str()].is_null()
        {
            // A provider's tags are all its resources', and so never a site.
            let shared = self.search(|this| this.in_default_tags(resource, key));
            found.hindrance = shared.place.clone().map(Hindrance::DefaultTag);
            found.place = shared.place;
        }
        found.place = found.place.or_else(|| self.call_of_download(resource));
        found
    }

    /// What the user wrote to get this instance, if that is not its block: the entry of a `for_each`, or the call of a
    /// downloaded module.
    pub fn place_of_instance(&mut self, resource: &Resource) -> Option<Place> {
        let own = self.search(|this| {
            let (_, setting) = this.own_instance(resource)?;
            this.in_member(setting.bindings.last()?, &[Selector::Key("value".into())])
        });
        let entry = (own.sites.iter()).rfind(|site| matches!(site.slot, Slot::Entry(_)));
        let place = entry.map(|site| site.place.clone()).or(own.place);
        place.or_else(|| self.call_of_download(resource))
    }

    /// For a resource in a downloaded module, the call that the user wrote.
    pub fn call_of_download(&self, resource: &Resource) -> Option<Place> {
        let mut module = &*self.stack.config.root;
        for (name, _) in &resource.address.modules {
            let child = module.children.get(name)?;
            if child.downloaded {
                return Some(module.block(&format!("module.{name}"))?.place.clone());
            }
            module = child;
        }
        None
    }

    fn scope_of(&mut self, modules: &[(String, Key)]) -> Option<usize> {
        modules.iter().try_fold(0, |scope, (name, key)| {
            let instances = self.evaluator.module_instances(scope, name)?;
            instances.get(key).copied()
        })
    }

    fn own_instance(&mut self, resource: &Resource) -> Option<(&'a Block, Setting<'a>)> {
        let address = &resource.address;
        let scope = self.scope_of(&address.modules)?;
        let block = self.stack.block_of(resource)?;
        let frames = self.frames.entry((scope, block)).or_insert_with(|| {
            let (instances, _) = self.evaluator.resource_instances(scope, block);
            instances.into_iter().collect()
        });
        let frame = frames.get(&address.key)?.clone();
        Some((block, self.instance(block, &address.key, frame)))
    }

    fn in_default_tags(&mut self, resource: &Resource, key: &str) -> Option<()> {
        let provider = &resource.declared.as_ref()?.provider;
        let modules = &resource.address.modules;
        let (depth, name) = (0..=modules.len()).rev().find_map(|depth| {
            let prefix = module_prefix(&modules[..depth]);
            Some((depth, provider.strip_prefix(&prefix)?))
        })?;
        let scope = self.scope_of(&modules[..depth])?;
        let block = self.module_at(scope)?.block(&format!("provider.{name}"))?;
        let path = ["default_tags", "0", "tags", key].map(|step| Selector::Key(step.to_owned()));
        self.in_block(block, &Setting::new(scope, &block.place), &path)
    }

    /// The setting of one instance of a resource or a module call.
    pub(super) fn instance(&mut self, block: &'a Block, key: &Key, frame: Frame) -> Setting<'a> {
        let mut setting = Setting::new(frame.scope, &block.place);
        if let (Some(each), Key::Name(name)) = (block.body.attribute("for_each"), key) {
            setting.place = &each.place;
            let collection = self.value(&each.value, &setting).unwrap_or_default();
            let member = Selector::of(&collection, &name.into());
            setting = setting.bind(("each", Bound::Pair), &each.value, member);
        }
        Setting { frame, ..setting }
    }

    fn in_block(
        &mut self,
        block: &'a Block,
        setting: &Setting<'a>,
        path: &[Selector],
    ) -> Option<()> {
        let (name, rest) = path.split_first()?;
        let name = name.key()?;
        if let Some(attribute) = block.body.attribute(name) {
            self.in_attribute(attribute, setting, rest);
            return Some(());
        }
        let blocks = block.body.blocks.iter();
        let mut nested = blocks.filter(|own| own.sets() == name).peekable();
        let Some(first) = nested.peek() else {
            self.vacant_argument(block, setting, name, Value::Null, rest);
            return Some(());
        };
        let Some((position, rest)) = rest.split_first() else {
            let each = first.body.attribute("for_each")?;
            self.pointing(|this| this.in_attribute(each, setting, &[]));
            return Some(());
        };
        let mut position: usize = position.key()?.parse().ok()?;
        for own in nested {
            if own.kind != "dynamic" {
                if position == 0 {
                    return self.in_block(own, setting, rest);
                }
                position -= 1;
                continue;
            }
            let each = own.body.attribute("for_each")?;
            let collection = self.value(&each.value, setting)?;
            let members = members(&collection)?;
            let Some((key, value)) = members.get(position) else {
                position -= members.len();
                continue;
            };
            let iterator = own.body.expr("iterator").map(Expr::names);
            let name = iterator.map_or(Some(own.label(0)), |names| names.first().copied())?;
            let member = Selector::of(&collection, key);
            let mut inner = setting.bind((name, Bound::Pair), &each.value, member);
            inner.give(name, &object! { "key" => key, "value" => value });
            let content = own.body.block("content")?;
            return self.indirectly(|this| this.in_block(content, &inner, rest));
        }
        None
    }
}
