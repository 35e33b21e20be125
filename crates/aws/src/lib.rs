//! The only place with SDK types: bulk reads into the inventory, single writes, and rate limits.

mod connection;
mod failure;
pub mod guard;
mod pace;
// A kind that has no reader must not compile.
#[deny(clippy::wildcard_enum_match_arm)]
mod read;
mod state_bucket;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use driftscope_model::access::Access;
use driftscope_model::cloud::{Bucket, Cloud, Failure, Reply};
use driftscope_model::inventory::Answer;
use driftscope_model::permit::WritePermit;
use driftscope_model::{By, Call, Kind, Scope};
use tokio::sync::OnceCell;

use self::connection::Connection;

#[derive(Clone, Debug)]
pub struct AwsSettings {
    pub profile: Option<String>,
    pub region: Option<String>,
    pub timeout: Duration,
    /// The part of AWS's rate limits that driftscope may use.
    pub share: f64,
}

type Lazy<T> = Arc<OnceCell<T>>;

pub struct Aws {
    settings: AwsSettings,
    accesses: Mutex<BTreeMap<String, Access>>,
    configs: Mutex<HashMap<String, Lazy<SdkConfig>>>,
    connections: Mutex<HashMap<Scope, Lazy<Arc<Connection>>>>,
}

/// Nothing here leaves data half-written, so a lock that a panic poisoned is still good.
fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Aws {
    pub fn new(settings: AwsSettings) -> Self {
        Self {
            settings,
            accesses: Mutex::default(),
            configs: Mutex::default(),
            connections: Mutex::default(),
        }
    }

    async fn config(&self, access: &Access, region: &str) -> SdkConfig {
        let cell = locked(&self.configs)
            .entry(access.label())
            .or_default()
            .clone();
        let load = async || {
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .retry_config(RetryConfig::disabled());
            if let Some(profile) = self.profile(access) {
                // As in Terraform, a profile that is named wins over keys in the environment.
                let credentials = aws_config::profile::ProfileFileCredentialsProvider::builder()
                    .profile_name(profile)
                    .build();
                loader = loader
                    .profile_name(profile)
                    .credentials_provider(credentials);
            }
            // With a region at hand, the SDK does not wait on the instance metadata service for one.
            if let Some(region) = Some(region)
                .filter(|region| !region.is_empty())
                .or(self.settings.region.as_deref())
            {
                loader = loader.region(Region::new(region.to_owned()));
            }
            let mut config = loader.load().await;
            for role in &access.roles {
                let mut assumed = AssumeRoleProvider::builder(&role.arn)
                    .session_name(role.session_name.as_deref().unwrap_or("driftscope"));
                if let Some(external_id) = &role.external_id {
                    assumed = assumed.external_id(external_id);
                }
                let credentials =
                    SharedCredentialsProvider::new(assumed.configure(&config).build().await);
                config = config
                    .into_builder()
                    .credentials_provider(credentials)
                    .build();
            }
            config
        };
        let config = cell.get_or_init(load).await.clone();
        if region.is_empty() {
            config
        } else {
            config
                .into_builder()
                .region(Region::new(region.to_owned()))
                .build()
        }
    }

    fn profile<'a>(&'a self, access: &'a Access) -> Option<&'a str> {
        access
            .profile
            .as_deref()
            .or(self.settings.profile.as_deref())
    }

    async fn connect(&self, scope: &Scope) -> Result<Arc<Connection>, Failure> {
        let access = locked(&self.accesses)
            .get(&*scope.access)
            .cloned()
            .or_else(|| scope.access.is_empty().then(Access::default));
        let access = access.ok_or_else(|| {
            Failure::local(format!(
                "the configuration no longer names {}",
                scope.access
            ))
        })?;
        let cell = locked(&self.connections)
            .entry(scope.clone())
            .or_default()
            .clone();
        let open = async || {
            Arc::new(Connection::new(
                self.config(&access, &scope.region).await,
                self.profile(&access),
                &self.settings,
            ))
        };
        Ok(cell.get_or_init(open).await.clone())
    }

    async fn answer(&self, scope: Scope, kind: Kind, by: By, keys: Vec<String>) -> Answer {
        let listing = async {
            let connection = self.connect(&scope).await?;
            let question = read::Question {
                connection: &connection,
                kind,
                by,
                keys: &keys,
            };
            Box::pin(read::read(question)).await
        };
        match listing.await {
            Ok(listing) if listing.whole => Answer {
                scope,
                kind,
                by: By::All,
                keys: vec![String::new()],
                found: Ok(listing.found),
            },
            listing => Answer {
                scope,
                kind,
                by,
                keys,
                found: listing
                    .map(|listing| listing.found)
                    .map_err(|failure| failure.to_string()),
            },
        }
    }
}

impl Cloud for Aws {
    fn introduce(&self, access: &Access) {
        locked(&self.accesses)
            .entry(access.label())
            .or_insert_with(|| access.clone());
    }

    fn reset_breakers(&self) {
        for cell in locked(&self.connections).values() {
            if let Some(connection) = cell.get() {
                connection.reset_breakers();
            }
        }
    }

    fn read(&self, scope: Scope, kind: Kind, by: By, keys: Vec<String>) -> Reply<'_, Answer> {
        Box::pin(self.answer(scope, kind, by, keys))
    }

    fn write<'a>(
        &'a self,
        scope: &'a Scope,
        call: &'a Call,
        permit: &'a WritePermit,
    ) -> Reply<'a, Result<(), Failure>> {
        Box::pin(self.send(scope, call, permit))
    }

    fn state_in<'a>(
        &'a self,
        bucket: &'a Bucket,
        limit: u64,
    ) -> Reply<'a, anyhow::Result<Vec<u8>>> {
        Box::pin(self.stored_state(bucket, limit))
    }

    fn lock_in<'a>(&'a self, bucket: &'a Bucket) -> Reply<'a, anyhow::Result<Option<Vec<u8>>>> {
        Box::pin(self.lock_record(bucket))
    }
}
