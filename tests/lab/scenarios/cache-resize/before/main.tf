resource "aws_elasticache_subnet_group" "main" {
  name       = "main"
  subnet_ids = aws_subnet.private[*].id
}

resource "aws_elasticache_cluster" "now" {
  cluster_id        = "now"
  engine            = "memcached"
  node_type         = "cache.t3.small"
  num_cache_nodes   = 2
  apply_immediately = true
  subnet_group_name = aws_elasticache_subnet_group.main.name
}

resource "aws_elasticache_cluster" "queued" {
  cluster_id        = "queued"
  engine            = "memcached"
  node_type         = "cache.t3.small"
  num_cache_nodes   = 2
  subnet_group_name = aws_elasticache_subnet_group.main.name
}

output "now" {
  value = aws_elasticache_cluster.now.cache_nodes[*].address
}

output "queued" {
  value = aws_elasticache_cluster.queued.cache_nodes[*].address
}

output "endpoint" {
  value = aws_elasticache_cluster.now.configuration_endpoint
}
