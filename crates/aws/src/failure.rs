//! Sorts the SDK's errors into the few kinds that call for different handling, in words that say what to do.

use std::error::Error;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use driftscope_model::cloud::{Cause, Failure};

fn causes(error: &(dyn Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect()
}

pub fn from_sdk<E: ProvideErrorMetadata + Error + 'static>(
    action: &str,
    profile: Option<&str>,
    error: &SdkError<E, HttpResponse>,
) -> Failure {
    let (code, status) = (
        error.code().unwrap_or(""),
        error
            .raw_response()
            .map_or(0, |response| response.status().as_u16()),
    );
    let chain = causes(error);
    let (all, last) = (
        chain.join(": ").to_lowercase(),
        chain.last().cloned().unwrap_or_default(),
    );
    let login = format!(
        "aws sso login{}",
        profile
            .map(|profile| format!(" --profile {profile}"))
            .unwrap_or_default()
    );
    let (cause, message) = match code {
        "UnauthorizedOperation" | "AccessDenied" | "AccessDeniedException" => (Cause::Denied, format!("access denied: {action}")),
        "RequestLimitExceeded" | "APICallRateForCustomerExceeded" | "SlowDown" => {
            (Cause::Throttled, format!("throttled: {action}"))
        }
        _ if code.starts_with("Throttling") => (Cause::Throttled, format!("throttled: {action}")),
        "ExpiredToken" | "ExpiredTokenException" | "RequestExpired" => {
            (Cause::Credentials, format!("the AWS credentials have expired; renew them, for SSO with `{login}`"))
        }
        "InvalidClientTokenId" | "UnrecognizedClientException" | "SignatureDoesNotMatch" | "InvalidAccessKeyId" => {
            (Cause::Credentials, format!("AWS does not accept the credentials ({code}); check AWS_PROFILE or the access keys"))
        }
        _ if status >= 500 => (Cause::Unavailable, format!("AWS is unavailable ({status}): {action}")),
        "" if status == 0 && all.contains("sso") && !all.contains("no credentials found") => {
            (Cause::Credentials, format!("the SSO session has expired or was never started; run `{login}`"))
        }
        "" if status == 0 && (all.contains("not enabled") || all.contains("no credentials") || all.contains("no providers")) => (
            Cause::Credentials,
            "no AWS credentials were found; use --profile or AWS_PROFILE, set the access keys, or run `aws configure`".to_owned(),
        ),
        "" if status == 0 && all.contains("credential") => (Cause::Credentials, format!("cannot get AWS credentials: {last}")),
        "" if all.contains("missing region") => {
            (Cause::Credentials, "no region is known; use --region or set AWS_REGION".to_owned())
        }
        "" if matches!(error, SdkError::ConstructionFailure(_)) => (Cause::Refused, format!("{action}: {last}")),
        "" if status == 0 => (Cause::Unavailable, format!("cannot reach AWS ({last}); check the network and AWS_ENDPOINT_URL")),
        "" => (Cause::Unavailable, format!("the reply to {action} cannot be read ({status})")),
        code => (Cause::Refused, format!("{action}: {code}: {}", error.message().unwrap_or(""))),
    };
    Failure {
        cause,
        code: code.to_owned(),
        message,
    }
}
