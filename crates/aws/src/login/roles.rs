//! The calls to STS with which a login is made.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_credential_types::Credentials;
use aws_sdk_sts::types::{self, PolicyDescriptorType, Tag};
use driftscope_model::access::{Access, Role, Session, WebIdentity};
use driftscope_model::cloud::Failure;

use super::{files, refusal, variable};
use crate::failure;
use crate::guard::Guard;

const SESSION_NAME: &str = "driftscope";

pub struct Sts {
    config: aws_sdk_sts::config::Builder,
    profile: Option<String>,
}

fn unless_empty<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

fn policies(session: &Session) -> Option<Vec<PolicyDescriptorType>> {
    let arns = session.policy_arns.iter();
    unless_empty(arns.map(|arn| PolicyDescriptorType::builder().arn(arn).build()))
}

fn granted(reply: Option<types::Credentials>) -> Result<Credentials, Failure> {
    let given = reply.ok_or_else(|| refusal("the reply holds no credentials"))?;
    Ok(Credentials::new(
        given.access_key_id,
        given.secret_access_key,
        Some(given.session_token),
        SystemTime::try_from(given.expiration).ok(),
        "role",
    ))
}

/// Whatever went wrong, it is the login that failed, and not the call that was waiting for it.
fn not_assumed(arn: &str, failure: &Failure) -> Failure {
    refusal(format!("cannot assume {arn}: {failure}"))
}

fn token_of(web: &WebIdentity, access: &Access) -> Result<String, Failure> {
    if let Some(token) = &web.token {
        return Ok(token.reveal().to_owned());
    }
    let own = (web.token_file.as_ref()).map(|path| files::locate(access, path));
    match own.or_else(|| variable("AWS_WEB_IDENTITY_TOKEN_FILE").map(Into::into)) {
        // It is read for each login, since its issuer replaces it.
        Some(path) => Ok(files::read("the web identity token", &path)?
            .trim()
            .to_owned()),
        None => Err(refusal("no web identity token is given")),
    }
}

impl Sts {
    pub fn new(config: SdkConfig, profile: Option<&str>, timeout: Duration) -> Self {
        let limit = TimeoutConfig::builder().operation_attempt_timeout(timeout);
        Self {
            config: aws_sdk_sts::config::Builder::from(&config)
                .interceptor(Guard::new("sts", None))
                .retry_config(RetryConfig::standard())
                .timeout_config(limit.build()),
            profile: profile.map(str::to_owned),
        }
    }

    fn client(&self, signer: Credentials) -> aws_sdk_sts::Client {
        aws_sdk_sts::Client::from_conf(self.config.clone().credentials_provider(signer).build())
    }

    pub async fn assume(&self, role: &Role, signer: Credentials) -> Result<Credentials, Failure> {
        let session = &role.session;
        let tags = role.tags.iter();
        let tags = tags.flat_map(|(key, value)| Tag::builder().key(key).value(value).build());
        let request = (self.client(signer).assume_role())
            .role_arn(&role.arn)
            .role_session_name(session.name.as_deref().unwrap_or(SESSION_NAME))
            .set_duration_seconds(session.seconds)
            .set_policy(session.policy.clone())
            .set_policy_arns(policies(session))
            .set_external_id(role.external_id.as_ref().map(|id| id.reveal().to_owned()))
            .set_source_identity(role.source_identity.clone())
            .set_tags(unless_empty(tags))
            .set_transitive_tag_keys(unless_empty(role.transitive_tag_keys.iter().cloned()));
        let reply = (request.send().await)
            .map_err(|error| failure::from_sdk("sts:AssumeRole", self.profile.as_deref(), &error));
        (reply.and_then(|reply| granted(reply.credentials)))
            .map_err(|failure| not_assumed(&role.arn, &failure))
    }

    pub async fn assume_with_token(
        &self,
        web: &WebIdentity,
        access: &Access,
    ) -> Result<Credentials, Failure> {
        let arn = web.arn.clone().or_else(|| variable("AWS_ROLE_ARN"));
        let arn = arn.ok_or_else(|| refusal("a web identity needs role_arn or AWS_ROLE_ARN"))?;
        let session = &web.session;
        let name = (session.name.clone()).or_else(|| variable("AWS_ROLE_SESSION_NAME"));
        let unsigned = aws_sdk_sts::Client::from_conf(self.config.clone().build());
        let request = (unsigned.assume_role_with_web_identity())
            .role_arn(&arn)
            .role_session_name(name.as_deref().unwrap_or(SESSION_NAME))
            .web_identity_token(token_of(web, access)?)
            .set_duration_seconds(session.seconds)
            .set_policy(session.policy.clone())
            .set_policy_arns(policies(session));
        let reply = (request.send().await)
            .map_err(|error| failure::from_sdk("sts:AssumeRoleWithWebIdentity", None, &error));
        (reply.and_then(|reply| granted(reply.credentials)))
            .map_err(|failure| not_assumed(&arn, &failure))
    }

    pub async fn account_of(&self, signer: Credentials) -> Result<String, Failure> {
        let reply = self.client(signer).get_caller_identity().send().await;
        let caller = reply.map_err(|error| {
            let why = failure::from_sdk("sts:GetCallerIdentity", self.profile.as_deref(), &error);
            refusal(format!("cannot tell whether the account is allowed: {why}"))
        })?;
        Ok(caller.account.unwrap_or_default())
    }
}
