//! Where the first credentials come from. The order is Terraform's, which is not the SDK's.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::ErrorMetadata;
use driftscope_model::access::{Access, Keys, Route, WebIdentity};
use driftscope_model::cloud::Failure;

use super::files::Choice;
use super::roles::Sts;
use super::{Setting, refusal, variable};
use crate::failure;

/// Terraform gives a credential process a minute, and a profile may assume roles after it.
const LONGEST_LOGIN: Duration = Duration::from_secs(90);

pub enum Source {
    Keys(Credentials),
    WebIdentity(WebIdentity),
    /// The profile, then the container's role, then the machine's.
    Profile {
        chain: CredentialsProviderChain,
        name: Option<String>,
        uses_console: bool,
    },
}

fn keys_in_block(keys: &Keys) -> Result<Credentials, Failure> {
    let (id, secret) = (keys.id.reveal(), keys.secret.reveal());
    if id.is_empty() || secret.is_empty() {
        return Err(refusal("access_key and secret_key must be set together"));
    }
    let token = keys.token.as_ref().map(|token| token.reveal().to_owned());
    Ok(Credentials::new(id, secret, token, None, "block"))
}

fn keys_in_environment() -> Option<Credentials> {
    let id = variable("AWS_ACCESS_KEY_ID").or_else(|| variable("AWS_ACCESS_KEY"))?;
    let secret = variable("AWS_SECRET_ACCESS_KEY").or_else(|| variable("AWS_SECRET_KEY"))?;
    let token = variable("AWS_SESSION_TOKEN");
    Some(Credentials::new(id, secret, token, None, "environment"))
}

fn machine_role(
    route: &Route,
    config: &ProviderConfig,
) -> Result<ImdsCredentialsProvider, Failure> {
    let mut client = aws_config::imds::Client::builder().configure(config);
    if let Some(endpoint) = &route.metadata_endpoint {
        client = (client.endpoint(endpoint))
            .map_err(|error| refusal(format!("ec2_metadata_service_endpoint: {error}")))?;
    }
    if let Some(mode) = &route.metadata_mode {
        let invalid = |error| refusal(format!("ec2_metadata_service_endpoint_mode: {error}"));
        client = client.endpoint_mode(mode.parse().map_err(invalid)?);
    }
    let provider = ImdsCredentialsProvider::builder().configure(config);
    Ok(provider.imds_client(client.build()).build())
}

impl Source {
    pub(super) fn choose(setting: &Setting, config: &SdkConfig) -> Result<Self, Failure> {
        let Setting {
            access, profiles, ..
        } = setting;
        if let Some(web) = &access.web_identity {
            return Ok(Self::WebIdentity(web.clone()));
        }
        if let Some(keys) = &access.keys {
            return keys_in_block(keys).map(Self::Keys);
        }
        if profiles.choice != Choice::Named {
            if let Some(keys) = keys_in_environment() {
                return Ok(Self::Keys(keys));
            }
            if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
                return Ok(Self::WebIdentity(WebIdentity::default()));
            }
        }
        profiles.ensure_usable()?;
        let mut shared = ProviderConfig::without_region()
            .with_region(config.region().cloned())
            .with_behavior_version(config.behavior_version())
            .with_use_fips(config.use_fips())
            .with_use_dual_stack(config.use_dual_stack());
        if let Some(http) = &setting.http {
            shared = shared.with_http_client(http.clone());
        }
        let profile = ProfileFileCredentialsProvider::builder()
            .configure(&shared)
            .profile_files(profiles.files.clone())
            .profile_name(&profiles.selected);
        let container = EcsCredentialsProvider::builder().configure(&shared);
        let mut chain = CredentialsProviderChain::first_try("profile", profile.build())
            .or_else("container", container.build());
        if !access.route.skips_metadata {
            chain = chain.or_else("machine", machine_role(&access.route, &shared)?);
        }
        Ok(Self::Profile {
            chain,
            name: profiles.name().map(str::to_owned),
            uses_console: profiles.setting("login_session").is_some(),
        })
    }

    pub async fn credentials(&self, access: &Access, sts: &Sts) -> Result<Credentials, Failure> {
        let (chain, name, uses_console) = match self {
            Self::Keys(keys) => return Ok(keys.clone()),
            Self::WebIdentity(web) => return sts.assume_with_token(web, access).await,
            Self::Profile {
                chain,
                name,
                uses_console,
            } => (chain, name.as_deref(), *uses_console),
        };
        let Ok(outcome) = tokio::time::timeout(LONGEST_LOGIN, chain.provide_credentials()).await
        else {
            let seconds = LONGEST_LOGIN.as_secs();
            return Err(refusal(format!(
                "the profile gave no credentials within {seconds} seconds"
            )));
        };
        outcome.map_err(|error| {
            if uses_console {
                let option = name.map(|name| format!(" --profile {name}"));
                return refusal(format!(
                    "the console session has expired or was never started; run `aws login{}`",
                    option.unwrap_or_default()
                ));
            }
            let error = SdkError::<ErrorMetadata, HttpResponse>::construction_failure(error);
            failure::from_sdk("logging in", name, &error)
        })
    }
}
