//! The types whose objects hold data, with a reader or without.

use driftscope_terraform::Resource;

/// Each with what people call it.
const STORES: &[(&str, &str)] = &[
    ("aws_backup_vault", "vault"),
    ("aws_cloudwatch_log_group", "log group"),
    ("aws_dax_cluster", "cache"),
    ("aws_db_cluster_snapshot", "snapshot"),
    ("aws_db_instance", "database"),
    ("aws_db_snapshot", "snapshot"),
    ("aws_docdb_cluster", "database"),
    ("aws_docdbelastic_cluster", "database"),
    ("aws_dsql_cluster", "database"),
    ("aws_dynamodb_table", "table"),
    ("aws_ebs_snapshot", "snapshot"),
    ("aws_ebs_volume", "volume"),
    ("aws_ecr_repository", "repository"),
    ("aws_efs_file_system", "file system"),
    ("aws_elasticache_cluster", "cache"),
    ("aws_elasticache_replication_group", "cache"),
    ("aws_elasticache_serverless_cache", "cache"),
    ("aws_elasticsearch_domain", "search domain"),
    ("aws_fsx_lustre_file_system", "file system"),
    ("aws_fsx_ontap_file_system", "file system"),
    ("aws_fsx_ontap_volume", "volume"),
    ("aws_fsx_openzfs_file_system", "file system"),
    ("aws_fsx_openzfs_volume", "volume"),
    ("aws_fsx_windows_file_system", "file system"),
    ("aws_keyspaces_keyspace", "keyspace"),
    ("aws_keyspaces_table", "table"),
    ("aws_kinesis_stream", "stream"),
    ("aws_lightsail_database", "database"),
    ("aws_lightsail_disk", "volume"),
    ("aws_memorydb_cluster", "database"),
    ("aws_msk_cluster", "Kafka cluster"),
    ("aws_neptune_cluster", "database"),
    ("aws_opensearch_domain", "search domain"),
    ("aws_opensearchserverless_collection", "collection"),
    ("aws_qldb_ledger", "ledger"),
    ("aws_rds_cluster", "database"),
    ("aws_redshift_cluster", "database"),
    ("aws_redshiftserverless_namespace", "database"),
    ("aws_s3_bucket", "bucket"),
    ("aws_s3_directory_bucket", "bucket"),
    ("aws_s3tables_table", "table"),
    ("aws_timestreaminfluxdb_db_instance", "database"),
    ("aws_timestreamwrite_database", "database"),
    ("aws_timestreamwrite_table", "table"),
];

/// Attributes that name the original of which an object is only a replica.
const REPLICA_OF: [(&str, &str); 2] = [
    ("aws_db_instance", "replicate_source_db"),
    ("aws_elasticache_cluster", "replication_group_id"),
];

/// What to call the resource, if data goes with it.
pub fn noun(resource: &Resource) -> Option<&'static str> {
    let is_replica = REPLICA_OF.iter().any(|(name, original)| {
        *name == resource.type_name() && !resource.state()[*original].is_blank()
    });
    let (_, noun) = STORES
        .iter()
        .find(|(name, _)| *name == resource.type_name())?;
    (!is_replica).then_some(noun)
}
