resource "aws_security_group" "cache" {
  name   = "cache"
  vpc_id = aws_vpc.main.id
}

resource "aws_elasticache_subnet_group" "main" {
  name        = "main"
  description = "After"
  subnet_ids  = aws_subnet.private[*].id
}

resource "aws_elasticache_subnet_group" "renamed" {
  name       = "new-name"
  subnet_ids = aws_subnet.private[*].id
}

resource "aws_elasticache_replication_group" "counted" {
  replication_group_id = "counted"
  description          = "Counts its members, and has one more"
  node_type            = "cache.t3.micro"
  num_cache_clusters   = 1
  subnet_group_name    = aws_elasticache_subnet_group.main.name
}

resource "aws_elasticache_cluster" "counted_replica" {
  cluster_id           = "counted-replica"
  replication_group_id = aws_elasticache_replication_group.counted.id
}

resource "aws_elasticache_replication_group" "uncounted" {
  replication_group_id = "uncounted"
  description          = "Leaves its members to others"
  node_type            = "cache.t3.micro"
  num_cache_clusters   = 1
  subnet_group_name    = aws_elasticache_subnet_group.main.name

  lifecycle {
    ignore_changes = [num_cache_clusters]
  }
}

resource "aws_elasticache_cluster" "uncounted_replica" {
  cluster_id           = "uncounted-replica"
  replication_group_id = aws_elasticache_replication_group.uncounted.id
}

resource "aws_elasticache_replication_group" "emptied" {
  replication_group_id = "emptied"
  description          = "Loses its last group"
  node_type            = "cache.t3.micro"
  subnet_group_name    = aws_elasticache_subnet_group.main.name
  security_group_ids   = []
}
