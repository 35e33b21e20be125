//! Sorts the SDK's errors into the few kinds that call for different handling, in words that say what to do.

use std::error::Error;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Denied,
    Throttled,
    /// A server error, or a connection that failed.
    Unavailable,
    TimedOut,
    Credentials,
    Refused,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    pub code: String,
    message: String,
}

fn causes(error: &(dyn Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect()
}

impl Failure {
    pub fn local(message: impl Into<String>) -> Self {
        Self { cause: Cause::Refused, code: String::new(), message: message.into() }
    }

    pub fn timed_out(action: &str) -> Self {
        Self {
            cause: Cause::TimedOut,
            code: String::new(),
            message: format!("no answer in time: {action}; --aws-timeout sets how long to wait"),
        }
    }

    pub fn from_sdk<E: ProvideErrorMetadata + Error + 'static>(
        action: &str,
        profile: Option<&str>,
        error: &SdkError<E, HttpResponse>,
    ) -> Self {
        let (code, status) = (error.code().unwrap_or(""), error.raw_response().map_or(0, |response| response.status().as_u16()));
        let chain = causes(error);
        let (all, last) = (chain.join(": ").to_lowercase(), chain.last().cloned().unwrap_or_default());
        let login = format!("aws sso login{}", profile.map(|profile| format!(" --profile {profile}")).unwrap_or_default());
        let (cause, message) = match code {
            "UnauthorizedOperation" | "AccessDenied" | "AccessDeniedException" => {
                (Cause::Denied, format!("access denied: {action}"))
            }
            "RequestLimitExceeded" | "APICallRateForCustomerExceeded" | "SlowDown" => {
                (Cause::Throttled, format!("throttled: {action}"))
            }
            _ if code.starts_with("Throttling") => (Cause::Throttled, format!("throttled: {action}")),
            "ExpiredToken" | "ExpiredTokenException" | "RequestExpired" => {
                (Cause::Credentials, format!("the AWS credentials have expired; renew them, for SSO with `{login}`"))
            }
            "InvalidClientTokenId" | "UnrecognizedClientException" | "SignatureDoesNotMatch" | "InvalidAccessKeyId" => (
                Cause::Credentials,
                format!("AWS does not accept the credentials ({code}); check AWS_PROFILE or the access keys"),
            ),
            _ if status >= 500 => (Cause::Unavailable, format!("AWS is unavailable ({status}): {action}")),
            "" if status == 0 && all.contains("sso") && !all.contains("no credentials found") => {
                (Cause::Credentials, format!("the SSO session has expired or was never started; run `{login}`"))
            }
            "" if status == 0
                && (all.contains("not enabled") || all.contains("no credentials") || all.contains("no providers")) =>
            {
                (
                    Cause::Credentials,
                    "no AWS credentials were found; use --profile or AWS_PROFILE, set the access keys, or run `aws configure`"
                        .to_owned(),
                )
            }
            "" if status == 0 && all.contains("credential") => {
                (Cause::Credentials, format!("cannot get AWS credentials: {last}"))
            }
            "" if all.contains("missing region") => {
                (Cause::Credentials, "no region is known; use --region or set AWS_REGION".to_owned())
            }
            "" if matches!(error, SdkError::ConstructionFailure(_)) => (Cause::Refused, format!("{action}: {last}")),
            "" if status == 0 => {
                (Cause::Unavailable, format!("cannot reach AWS ({last}); check the network and AWS_ENDPOINT_URL"))
            }
            "" => (Cause::Unavailable, format!("the reply to {action} cannot be read ({status})")),
            code => (Cause::Refused, format!("{action}: {code}: {}", error.message().unwrap_or(""))),
        };
        Self { cause, code: code.to_owned(), message }
    }

    pub fn is_not_found(&self) -> bool {
        self.code.contains("NotFound") || self.code == "NoSuchKey"
    }

    /// Whether AWS answered, and the call surely had no effect.
    pub fn is_refusal(&self) -> bool {
        matches!(self.cause, Cause::Denied | Cause::Refused)
    }

    /// Whether the same write may well succeed a little later.
    pub fn is_passing(&self) -> bool {
        let busy =
            matches!(self.code.as_str(), "InvalidReplicationGroupState" | "InvalidCacheClusterState" | "DependencyViolation");
        busy || matches!(self.cause, Cause::Throttled | Cause::Unavailable | Cause::TimedOut)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Failure {}
