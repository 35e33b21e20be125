//! Reads state from S3, and who holds its lock. It takes no lock itself.

use std::sync::Arc;

use anyhow::{Result, bail};
use aws_sdk_dynamodb::types::AttributeValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::cloud::Bucket;
use md5::{Digest, Md5};

use super::connection::Connection;
use super::guard::Guard;
use super::login::{variable, with_scheme};
use super::{Aws, Failure};

const LARGEST_LOCK_FILE: u64 = 1 << 20;
const MOST_PAGES: usize = 10;

fn s3_client(connection: &Connection, bucket: &Bucket) -> aws_sdk_s3::Client {
    let mut config =
        aws_sdk_s3::config::Builder::from(&connection.config).interceptor(Guard::new("s3", None));
    if let Some(endpoint) = &bucket.endpoint {
        config = config.endpoint_url(with_scheme(endpoint));
    }
    aws_sdk_s3::Client::from_conf(config.force_path_style(bucket.path_style).build())
}

impl Aws {
    async fn bucket_connection(&self, bucket: &Bucket) -> Result<Arc<Connection>, Failure> {
        let region = bucket.region.as_deref().unwrap_or("");
        self.connect_as(Arc::new(bucket.access.clone()), region)
            .await
    }

    pub(crate) async fn listed_keys(&self, bucket: &Bucket, prefix: &str) -> Result<Vec<String>> {
        let connection = self.bucket_connection(bucket).await?;
        let listing = s3_client(&connection, bucket).list_objects_v2();
        let mut request = listing.bucket(&bucket.name).prefix(prefix);
        let mut keys = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = connection
                .call("s3:ListBucket", || request.clone().send())
                .await?;
            let objects = page.contents().iter();
            keys.extend(objects.filter_map(|object| object.key().map(str::to_owned)));
            match page.next_continuation_token() {
                Some(token) => request = request.continuation_token(token),
                None => return Ok(keys),
            }
        }
        bail!("the bucket has more than {MOST_PAGES} pages of keys under {prefix:?}")
    }

    async fn object(&self, bucket: &Bucket, key: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let connection = self.bucket_connection(bucket).await?;
        let client = s3_client(&connection, bucket);
        let mut request = client.get_object().bucket(&bucket.name).key(key);
        let own_key = bucket
            .customer_key
            .as_ref()
            .map(|key| key.reveal().to_owned());
        if let Some(key) = own_key.or_else(|| variable("AWS_SSE_CUSTOMER_KEY")) {
            let Ok(bytes) = BASE64_STANDARD.decode(&key) else {
                bail!("the customer key is not in base64");
            };
            request = request
                .sse_customer_algorithm("AES256")
                .sse_customer_key(key)
                .sse_customer_key_md5(BASE64_STANDARD.encode(Md5::digest(bytes)));
        }
        let reply = match connection
            .call("s3:GetObject", || request.clone().send())
            .await
        {
            Err(failure) if failure.is_not_found() => return Ok(None),
            Err(failure) if failure.code == "PermanentRedirect" => {
                bail!("the bucket is in another region; name it with --region")
            }
            reply => reply?,
        };
        if reply
            .content_length()
            .is_some_and(|length| length as u64 > limit)
        {
            bail!("it is larger than the limit of {} MiB", limit >> 20);
        }
        let body = tokio::time::timeout(self.settings.timeout * 10, reply.body.collect()).await;
        Ok(Some(
            body.map_err(|_| Failure::timed_out("s3:GetObject"))??
                .to_vec(),
        ))
    }

    pub(crate) async fn stored_state(&self, bucket: &Bucket, limit: u64) -> Result<Vec<u8>> {
        match self.object(bucket, &bucket.key, limit).await? {
            Some(bytes) => Ok(bytes),
            None => bail!(
                "there is no such object; check the workspace, or apply this configuration first"
            ),
        }
    }

    pub(crate) async fn lock_record(&self, bucket: &Bucket) -> Result<Option<Vec<u8>>> {
        let file = self
            .object(bucket, &format!("{}.tflock", bucket.key), LARGEST_LOCK_FILE)
            .await;
        // A policy made for the state's key alone forbids this read, which matters only where lock files are used.
        let file = if bucket.uses_lock_file {
            file
        } else {
            Ok(file.unwrap_or_default())
        };
        let Some(table) = bucket
            .lock_table
            .as_ref()
            .filter(|_| !matches!(file, Ok(Some(_))))
        else {
            return file;
        };
        let connection = self.bucket_connection(bucket).await?;
        let mut config = aws_sdk_dynamodb::config::Builder::from(&connection.config)
            .interceptor(Guard::new("dynamodb", None));
        if let Some(endpoint) = &bucket.lock_endpoint {
            config = config.endpoint_url(with_scheme(endpoint));
        }
        let id = AttributeValue::S(format!("{}/{}", bucket.name, bucket.key));
        let request = aws_sdk_dynamodb::Client::from_conf(config.build())
            .get_item()
            .table_name(table)
            .key("LockID", id)
            .consistent_read(true);
        let reply = connection
            .call("dynamodb:GetItem", || request.clone().send())
            .await?;
        Ok(reply.item().map(|item| {
            item.get("Info")
                .and_then(|info| info.as_s().ok())
                .cloned()
                .unwrap_or_default()
                .into_bytes()
        }))
    }
}
