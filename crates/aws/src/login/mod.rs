//! Logs in as Terraform does, once for all the regions and services that share a provider block's settings.

mod files;
mod roles;
mod source;
mod transport;

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use driftscope_model::access::Access;
use driftscope_model::cloud::{Cause, Failure};

use self::files::Profiles;
use self::roles::Sts;
use self::source::Source;
pub use self::transport::with_scheme;
use crate::{AwsSettings, locked};

/// Credentials are renewed when less than this is left of them.
const MARGIN: Duration = Duration::from_secs(30);

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn refusal(message: impl Into<String>) -> Failure {
    Failure {
        cause: Cause::Credentials,
        ..Failure::local(message)
    }
}

/// What the last attempt to log in gave. The SDK signs with it.
#[derive(Default)]
struct Outcome(Mutex<Option<Result<Credentials, Failure>>>);

impl std::fmt::Debug for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("(sensitive)")
    }
}

impl ProvideCredentials for Outcome {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::ready(match locked(&self.0).clone() {
            Some(outcome) => outcome.map_err(CredentialsError::provider_error),
            None => Err(CredentialsError::not_loaded_no_source()),
        })
    }
}

/// Where calls go, whoever makes them.
struct Setting {
    access: Arc<Access>,
    profiles: Profiles,
    http: Option<SharedHttpClient>,
    default_region: Option<String>,
}

impl Setting {
    /// Without credentials. An empty region stands for the default.
    async fn config(&self, region: &str) -> SdkConfig {
        let route = &self.access.route;
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .retry_config(RetryConfig::disabled())
            .identity_cache(IdentityCache::no_cache())
            .no_credentials()
            .profile_files(self.profiles.files.clone())
            .profile_name(&self.profiles.selected);
        // With a region at hand, the SDK does not wait on the instance metadata service for one.
        let named = Some(region).filter(|region| !region.is_empty());
        if let Some(region) = named.or(self.default_region.as_deref()) {
            loader = loader.region(Region::new(region.to_owned()));
        }
        if let Some(http) = &self.http {
            loader = loader.http_client(http.clone());
        }
        if route.uses_fips {
            loader = loader.use_fips(true);
        }
        if route.uses_dual_stack {
            loader = loader.use_dual_stack(true);
        }
        transport::with_endpoints(loader.load().await, route)
    }
}

pub struct Login {
    setting: Setting,
    source: Source,
    sts: Sts,
    outcome: Arc<Outcome>,
    /// One call logs in, and the others wait for it.
    turn: tokio::sync::Mutex<()>,
}

impl Login {
    /// Makes no call. Roles are assumed in `region`, unless the settings name another.
    pub async fn new(
        access: Arc<Access>,
        region: &str,
        settings: &AwsSettings,
    ) -> Result<Self, Failure> {
        if access.unknown {
            return Err(refusal(
                "the settings that say how to log in could not be evaluated, so nothing is read with them",
            ));
        }
        let named = access.profile.as_ref().or(settings.profile.as_ref());
        let profiles = Profiles::load(&access, named).await?;
        let setting = Setting {
            http: transport::client(&access, &profiles)?,
            default_region: settings.region.clone(),
            profiles,
            access,
        };
        let sts_region = setting.access.route.sts_region.as_deref();
        let config = setting.config(sts_region.unwrap_or(region)).await;
        Ok(Self {
            source: Source::choose(&setting, &config)?,
            sts: Sts::new(config, setting.profiles.name(), settings.timeout),
            setting,
            outcome: Arc::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    pub fn profile(&self) -> Option<&str> {
        self.setting.profiles.name()
    }

    /// A client that is made from it works once [`Self::ensure`] has succeeded.
    pub async fn config(&self, region: &str) -> SdkConfig {
        let credentials: Arc<dyn ProvideCredentials> = self.outcome.clone();
        let config = self.setting.config(region).await.into_builder();
        config
            .credentials_provider(SharedCredentialsProvider::from(credentials))
            .build()
    }

    /// Logs in if that is due. It comes before a call's own time limit, which a credential process may well exceed.
    pub async fn ensure(&self) -> Result<(), Failure> {
        let _turn = self.turn.lock().await;
        let soon = SystemTime::now() + MARGIN;
        match &*locked(&self.outcome.0) {
            Some(Ok(held)) if held.expiry().is_none_or(|end| end > soon) => return Ok(()),
            Some(Err(failure)) => return Err(failure.clone()),
            Some(Ok(_)) | None => {}
        }
        let outcome = Box::pin(self.log_in()).await;
        *locked(&self.outcome.0) = Some(outcome.clone());
        outcome.map(drop)
    }

    pub fn forget_failure(&self) {
        locked(&self.outcome.0).take_if(|outcome| outcome.is_err());
    }

    async fn log_in(&self) -> Result<Credentials, Failure> {
        let access = &self.setting.access;
        let mut credentials = self.source.credentials(access, &self.sts).await?;
        for role in &access.roles {
            credentials = self.sts.assume(role, credentials).await?;
        }
        if access.limits_accounts() {
            let account = self.sts.account_of(credentials.clone()).await?;
            if let Some(setting) = access.objection_to(&account) {
                return Err(refusal(format!(
                    "the credentials are for account {account}, which {setting} rules out"
                )));
            }
        }
        Ok(credentials)
    }
}
