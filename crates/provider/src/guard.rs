//! The reads of the provider that are not only reads. A later version may have more: only read-only credentials rule them out.

use anyhow::{Result, ensure};

/// Its read takes the role out of the profile if IAM says that the role is gone.
pub const PROFILE: &str = "aws_iam_instance_profile";

/// The endings of the data sources that run code, or have AWS issue a secret.
const ACTING: [&str; 7] = [
    "_auth",
    "_credentials",
    "_invocation",
    "_kms_ciphertext",
    "_kms_data_key",
    "_random_password",
    "_token",
];

pub fn ensure_harmless_lookup(type_name: &str) -> Result<()> {
    ensure!(
        !ACTING.iter().any(|ending| type_name.ends_with(ending)),
        "it does more than read"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_looked_at_and_never_invoked() {
        assert!(ensure_harmless_lookup("aws_lambda_function").is_ok());
        for acting in [
            "aws_lambda_invocation",
            "aws_ecr_authorization_token",
            "aws_eks_cluster_auth",
        ] {
            assert!(ensure_harmless_lookup(acting).is_err());
        }
    }
}
