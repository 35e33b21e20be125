//! What AWS has, as plain data, together with what was asked: "not there" and "not read" are never confused.
//!
//! Pure code reads it through a [`Reader`], which notes every question that has no answer yet. The session fetches
//! those and runs the code again, so nothing declares its reads and nothing is read that is not used.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Value, secrets};

/// Credentials and a region. Empty texts stand for the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub access: Arc<str>,
    pub region: Arc<str>,
}

/// Objects carry Terraform's attribute names. Kinds in the plural hold one list for each parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Caller,
    Instance,
    /// Keyed `INSTANCE/attribute`.
    InstanceAttribute,
    CpuCredits,
    Group,
    Rules,
    Interface,
    Volume,
    VolumeChanges,
    #[serde(rename = "address")]
    ElasticIp,
    Template,
    /// Keyed `TEMPLATE/version`.
    TemplateVersion,
    Vpc,
    /// Keyed `VPC/attribute`.
    VpcAttribute,
    Subnet,
    InternetGateway,
    NatGateway,
    RouteTable,
    CacheCluster,
    ReplicationGroup,
    CacheSubnetGroup,
    ParameterGroup,
    Parameters,
    CacheTags,
    Balancer,
    BalancerAttributes,
    Listeners,
    ListenerAttributes,
    ListenerRules,
    TargetGroup,
    TargetGroupAttributes,
    Targets,
    BalancerTags,
    /// CloudTrail events, by resource name.
    Events,
    /// CloudTrail events, by action.
    ActionEvents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Id,
    Vpc,
    Subnet,
    Group,
    All,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub scope: Scope,
    pub kind: Kind,
    pub by: By,
    pub key: String,
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    Unread,
    Failed(String),
}

pub type Read<T> = Result<T, Gap>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Table {
    pub items: BTreeMap<String, Value>,
    answered: BTreeMap<By, BTreeSet<String>>,
    failed: BTreeMap<By, BTreeMap<String, String>>,
}

type Tables = BTreeMap<Kind, Arc<Table>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Scope, Tables)>", into = "Vec<(Scope, Tables)>")]
pub struct Inventory {
    scopes: BTreeMap<Scope, Tables>,
}

/// What one read found, by key.
pub type Found = Vec<(String, Value)>;

/// The outcome of one read.
#[derive(Debug)]
pub struct Answer {
    pub scope: Scope,
    pub kind: Kind,
    pub by: By,
    pub keys: Vec<String>,
    pub found: Result<Found, String>,
}

impl Kind {
    pub fn service(self) -> &'static str {
        use Kind::*;
        match self {
            Caller => "sts",
            CacheCluster | ReplicationGroup | CacheSubnetGroup | ParameterGroup | Parameters
            | CacheTags => "elasticache",
            Balancer
            | BalancerAttributes
            | Listeners
            | ListenerAttributes
            | ListenerRules
            | TargetGroup
            | TargetGroupAttributes
            | Targets
            | BalancerTags => "elasticloadbalancing",
            Events | ActionEvents => "cloudtrail",
            _ => "ec2",
        }
    }

    /// How many keys one read takes.
    pub fn batch_size(self) -> usize {
        use Kind::*;
        match self {
            Template | CacheCluster | ReplicationGroup | CacheSubnetGroup | ParameterGroup
            | Balancer | TargetGroup => usize::MAX,
            Instance | Group | Rules | Interface | Volume | VolumeChanges | ElasticIp | Vpc
            | Subnet | InternetGateway | NatGateway | RouteTable => 200,
            CpuCredits => 500,
            BalancerTags => 20,
            _ => 1,
        }
    }

    pub fn is_trail(self) -> bool {
        self.service() == "cloudtrail"
    }
}

impl By {
    fn matches(self, item: &Value, key: &str) -> bool {
        match self {
            Self::All => true,
            Self::Id => item["id"].text() == key,
            Self::Vpc => item["vpc_id"].text() == key,
            Self::Subnet => item["subnet_id"].text() == key,
            Self::Group => item["security_groups"].has(key),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.region.is_empty() {
            "default region"
        } else {
            &self.region
        })?;
        if self.access.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", self.access)
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Unread => "not read from AWS",
            Self::Failed(why) => why,
        })
    }
}

impl std::error::Error for Gap {}

impl Table {
    fn status(&self, by: By, key: &str) -> Read<()> {
        if self.answered.contains_key(&By::All)
            || self
                .answered
                .get(&by)
                .is_some_and(|keys| keys.contains(key))
        {
            return Ok(());
        }
        let failure = self.failed.get(&by).and_then(|keys| keys.get(key));
        Err(failure
            .or_else(|| self.failed.get(&By::All)?.get(""))
            .map_or(Gap::Unread, |why| Gap::Failed(why.clone())))
    }
}

impl Inventory {
    pub fn table(&self, scope: &Scope, kind: Kind) -> Option<&Table> {
        self.scopes.get(scope)?.get(&kind).map(Arc::as_ref)
    }

    pub fn table_mut(&mut self, scope: &Scope, kind: Kind) -> &mut Table {
        Arc::make_mut(
            self.scopes
                .entry(scope.clone())
                .or_default()
                .entry(kind)
                .or_default(),
        )
    }

    pub fn tables(&self) -> impl Iterator<Item = (&Scope, Kind, &Table)> {
        self.scopes.iter().flat_map(|(scope, tables)| {
            tables
                .iter()
                .map(move |(kind, table)| (scope, *kind, table.as_ref()))
        })
    }

    pub fn record(
        &mut self,
        Answer {
            scope,
            kind,
            by,
            keys,
            found,
        }: Answer,
    ) {
        let table = self.table_mut(&scope, kind);
        match found {
            Ok(found) => {
                table.items.extend(found);
                table.answered.entry(by).or_default().extend(keys);
            }
            Err(why) => table
                .failed
                .entry(by)
                .or_default()
                .extend(keys.into_iter().map(|key| (key, why.clone()))),
        }
    }

    /// Makes CloudTrail's failed lookups unread again. Says whether there were any.
    pub fn forget_trail_failures(&mut self) -> bool {
        let tables = self.scopes.values_mut().flat_map(BTreeMap::iter_mut);
        let failed = tables.filter(|(kind, table)| kind.is_trail() && !table.failed.is_empty());
        failed.fold(false, |_, (_, table)| {
            Arc::make_mut(table).failed.clear();
            true
        })
    }

    pub fn rewrite(&mut self, change: impl Fn(&str, &Value) -> Value) {
        for table in self.scopes.values_mut().flat_map(BTreeMap::values_mut) {
            Arc::make_mut(table)
                .items
                .iter_mut()
                .for_each(|(key, item)| *item = change(key, item));
        }
    }
}

impl From<Vec<(Scope, Tables)>> for Inventory {
    fn from(scopes: Vec<(Scope, Tables)>) -> Self {
        Self {
            scopes: scopes.into_iter().collect(),
        }
    }
}

impl From<Inventory> for Vec<(Scope, Tables)> {
    fn from(inventory: Inventory) -> Self {
        inventory.scopes.into_iter().collect()
    }
}

/// The questions that a computation asked in vain.
#[derive(Debug, Default)]
pub struct Misses {
    pub unread: BTreeSet<Query>,
    pub failed: BTreeSet<(Scope, Kind, String)>,
}

/// A view of one scope of the inventory.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub inventory: &'a Inventory,
    pub scope: &'a Scope,
    pub misses: &'a RefCell<Misses>,
}

impl<'a> Reader<'a> {
    fn ask(&self, kind: Kind, by: By, key: &str) -> Read<&'a Table> {
        if secrets::holds_token(key) {
            return Err(Gap::Failed("it is named by a sensitive value".to_owned()));
        }
        let table = self.inventory.table(self.scope, kind).ok_or(Gap::Unread);
        let answer = table.and_then(|table| table.status(by, key).map(|()| table));
        let (mut misses, scope) = (self.misses.borrow_mut(), self.scope.clone());
        match &answer {
            Err(Gap::Unread) => drop(misses.unread.insert(Query {
                scope,
                kind,
                by,
                key: key.to_owned(),
            })),
            Err(Gap::Failed(why)) => drop(misses.failed.insert((scope, kind, why.clone()))),
            Ok(_) => {}
        }
        answer
    }

    /// What is at hand already. It causes no read.
    pub fn peek(&self, kind: Kind, key: &str) -> Option<&'a Value> {
        self.inventory.table(self.scope, kind)?.items.get(key)
    }

    /// `None` means that AWS was asked and has no such object.
    pub fn get(&self, kind: Kind, key: &str) -> Read<Option<&'a Value>> {
        match self.peek(kind, key) {
            None if key.is_empty() => Err(Gap::Failed("its id is not known".to_owned())),
            None => self.ask(kind, By::Id, key).map(|_| None),
            found => Ok(found),
        }
    }

    /// The object, or null if there is none.
    pub fn value(&self, kind: Kind, key: &str) -> Read<&'a Value> {
        Ok(self.get(kind, key)?.unwrap_or(&super::value::NULL))
    }

    pub fn list(&self, kind: Kind, parent: &str) -> Read<&'a [Value]> {
        Ok(self.value(kind, parent)?.items())
    }

    pub fn find(&self, kind: Kind, by: By, key: &str) -> Read<Vec<&'a Value>> {
        if key.is_empty() && by != By::All {
            return Err(Gap::Failed("its id is not known".to_owned()));
        }
        Ok(self
            .ask(kind, by, key)?
            .items
            .values()
            .filter(|item| by.matches(item, key))
            .collect())
    }

    pub fn all(&self, kind: Kind) -> Read<Vec<&'a Value>> {
        self.find(kind, By::All, "")
    }
}

/// Like collecting into a `Result`, but asks every question before it gives up, so that one round fetches them all.
pub fn all_of<T>(reads: impl IntoIterator<Item = Read<T>>) -> Read<Vec<T>> {
    reads.into_iter().collect::<Vec<_>>().into_iter().collect()
}

/// One field of an ARN: 3 is the region and 4 the account.
pub fn arn_field(arn: &str, index: usize) -> Option<&str> {
    arn.starts_with("arn:")
        .then(|| arn.split(':').nth(index))
        .flatten()
        .filter(|field| !field.is_empty())
}
