//! All that driftscope asks of AWS. The SDK is one implementation, and the engine's tests have another.

use std::error::Error;
use std::pin::Pin;

use crate::access::{Access, Hidden};
use crate::inventory::Answer;
use crate::permit::WritePermit;
use crate::{By, Call, Kind, Scope};

pub type Reply<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub trait Cloud: Send + Sync {
    /// Makes credentials known under their label, which is all that a scope holds.
    fn introduce(&self, access: &Access);

    /// Gives services that had stopped answering another chance.
    fn reset_breakers(&self);

    /// Takes at most [`Kind::batch_size`] keys. It may answer more than was asked.
    fn read(&self, scope: Scope, kind: Kind, by: By, keys: Vec<String>) -> Reply<'_, Answer>;

    /// One attempt, because only the runner can tell whether a write that failed was carried out.
    fn write<'a>(
        &'a self,
        scope: &'a Scope,
        call: &'a Call,
        permit: &'a WritePermit,
    ) -> Reply<'a, Result<(), Failure>>;

    /// The stored state, refused if it has more than `limit` bytes.
    fn state_in<'a>(&'a self, bucket: &'a Bucket, limit: u64)
    -> Reply<'a, anyhow::Result<Vec<u8>>>;

    /// Terraform's lock record, from the lock file or the DynamoDB table.
    fn lock_in<'a>(&'a self, bucket: &'a Bucket) -> Reply<'a, anyhow::Result<Option<Vec<u8>>>>;

    /// The keys in a state's bucket that start with the prefix.
    fn keys_in<'a>(
        &'a self,
        bucket: &'a Bucket,
        prefix: &'a str,
    ) -> Reply<'a, anyhow::Result<Vec<String>>>;
}

/// Where an S3 backend keeps one state and its lock.
#[derive(Clone, Debug, Default)]
pub struct Bucket {
    pub name: String,
    pub key: String,
    pub region: Option<String>,
    pub access: Access,
    pub endpoint: Option<String>,
    pub path_style: bool,
    /// In base64, where S3 encrypts with the customer's own key.
    pub customer_key: Option<Hidden>,
    pub uses_lock_file: bool,
    pub lock_table: Option<String>,
    pub lock_endpoint: Option<String>,
}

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
    pub message: String,
}

impl Failure {
    pub fn local(message: impl Into<String>) -> Self {
        Self {
            cause: Cause::Refused,
            code: String::new(),
            message: message.into(),
        }
    }

    pub fn timed_out(action: &str) -> Self {
        Self {
            cause: Cause::TimedOut,
            code: String::new(),
            message: format!("no answer in time: {action}; --aws-timeout sets how long to wait"),
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code.contains("NotFound") || self.code == "NoSuchKey"
    }

    /// Whether the call surely had no effect.
    pub fn is_refusal(&self) -> bool {
        !matches!(self.cause, Cause::Unavailable | Cause::TimedOut)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Failure {}
