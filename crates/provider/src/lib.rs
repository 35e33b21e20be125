//! The stack's own AWS provider, asked over Terraform's plugin protocol.
