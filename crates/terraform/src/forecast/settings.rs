//! How each provider block is configured, and whether it then looks where its resources are.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use driftscope_model::text::listed;
use driftscope_model::{Map, Value, object};

use super::forecaster::Pass;
use super::memo::{Answered, NoAnswer};
use super::{Plugin, SchemaOf};
use crate::Resource;
use crate::hcl::Config;
use crate::stack::{StackInputs, region_of};

/// One provider block, with what state shows of where its resources are.
pub(super) struct Configuration {
    pub settings: Result<Value, String>,
    accounts: BTreeSet<String>,
    regions: BTreeMap<String, usize>,
}

/// Where a configured provider looks.
pub(super) struct Whereabouts {
    account: String,
    region: String,
}

fn settings(plugin: &dyn Plugin, block: Option<&Value>, region: Option<&str>) -> Result<Value> {
    let mut block = block.context("its block was not found")?.clone();
    block.remove("alias");
    block.remove("version");
    let entries = block.entries().iter();
    let unknown: Vec<_> = entries.filter(|(_, value)| value.has_unknown()).collect();
    ensure!(
        unknown.is_empty(),
        "{} could not be evaluated",
        listed(unknown.iter().map(|(name, _)| name))
    );
    if block["region"].is_null() {
        block.set("region", region);
    }
    let schema = plugin.schema(SchemaOf::Provider);
    let schema = schema.context("it has no schema")?;
    schema.of.conform_arguments(&block)
}

impl Configuration {
    /// By key, for every provider that one of `keys` names.
    pub fn of_all<'a>(
        plugin: &dyn Plugin,
        (inputs, config): (&StackInputs, &Config),
        blocks: &BTreeMap<String, Value>,
        resources: &[Resource],
        keys: impl Iterator<Item = &'a str>,
    ) -> HashMap<String, Self> {
        let empty = Value::from(Map::new());
        let mut all = HashMap::new();
        for key in keys.collect::<BTreeSet<_>>() {
            let mut accounts = BTreeSet::new();
            let mut regions: BTreeMap<String, usize> = BTreeMap::new();
            for resource in resources.iter().filter(|it| it.provider_key() == key) {
                accounts.extend(resource.account.clone());
                if let Some(region) = region_of(resource.state()) {
                    *regions.entry(region.to_owned()).or_default() += 1;
                }
            }
            let implied = (key == "aws" && config.root.complete).then_some(&empty);
            let commonest = regions.iter().max_by_key(|(_, count)| **count);
            let region = commonest.map(|(region, _)| region.as_str());
            let region = region.or(inputs.region.as_deref());
            let settings = settings(plugin, blocks.get(key).or(implied), region)
                .map_err(|why| format!("the provider {key} cannot be configured: {why:#}"));
            let configuration = Self {
                settings,
                accounts,
                regions,
            };
            all.insert(key.to_owned(), configuration);
        }
        all
    }
}

impl Pass<'_> {
    pub(super) fn settings(&self, key: &str) -> Answered<Value> {
        let configuration = &self.scene.configurations[key];
        configuration.settings.clone().map_err(NoAnswer::Failed)
    }

    /// The provider's own word, since only it knows which credentials it ends up with.
    fn whereabouts(&mut self, key: &str) -> Answered<Whereabouts> {
        let settings = self.settings(key)?;
        let caller = self.look_up(key, "aws_caller_identity", &object! {});
        let region = match settings["region"].some_text() {
            Some(region) => region.to_owned(),
            None => self.look_up(key, "aws_region", &object! {})?["id"].to_string(),
        };
        Ok(Whereabouts {
            account: caller?["account_id"].to_string(),
            region,
        })
    }

    /// Fails where none of the provider's resources is: another account may well have objects of the same names.
    pub(super) fn check_provider(&mut self, key: &str) -> Answered<()> {
        let Whereabouts { account, region } = self.whereabouts(key)?;
        let Configuration {
            accounts, regions, ..
        } = &self.scene.configurations[key];
        if !accounts.is_empty() && !accounts.contains(&account) {
            return Err(wrong_account(&listed(accounts), &account));
        }
        if !regions.is_empty() && !regions.contains_key(&region) && !self.follows_regions() {
            return Err(wrong_region(&listed(regions.keys()), &region));
        }
        Ok(())
    }

    /// Fails unless "not found" can mean only that the object is gone.
    pub(super) fn check_absence(&mut self, resource: &Resource) -> Answered<()> {
        let key = resource.provider_key();
        let Whereabouts { account, region } = self.whereabouts(key)?;
        let Some(own) = &resource.account else {
            let why =
                "the provider does not find it, but the state names no account; check --profile";
            return Err(NoAnswer::Failed(why.to_owned()));
        };
        if *own != account {
            return Err(wrong_account(own, &account));
        }
        if self.follows_regions() && resource.state()["region"].some_text().is_some() {
            return Ok(());
        }
        let regions = &self.scene.configurations[key].regions;
        match region_of(resource.state()) {
            Some(own) if own != region => Err(wrong_region(own, &region)),
            None if !regions.is_empty() && !regions.contains_key(&region) => {
                Err(wrong_region(&listed(regions.keys()), &region))
            }
            Some(_) | None => Ok(()),
        }
    }

    /// From version 6, a resource has a region of its own.
    fn follows_regions(&self) -> bool {
        let regional = self.plugin.schema(SchemaOf::Resource("aws_vpc"));
        regional.is_some_and(|schema| schema.of.fields().contains_key("region"))
    }
}

fn wrong_account(own: &str, actual: &str) -> NoAnswer {
    NoAnswer::Failed(format!(
        "it is in account {own}, but the provider's credentials are for {actual}; use --profile"
    ))
}

fn wrong_region(own: &str, actual: &str) -> NoAnswer {
    NoAnswer::Failed(format!(
        "it is in {own}, but its provider is configured for {actual}"
    ))
}
