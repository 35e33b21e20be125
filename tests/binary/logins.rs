//! Who signs each call, for each way to log in that Terraform accepts.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::scripted::{ACCOUNT, Scripted};
use crate::stage::{Outcome, count};

const READ: &str = "DescribeVolumes";

fn keys(profile: &str) -> String {
    format!("[{profile}]\naws_access_key_id = {profile}\naws_secret_access_key = canary-secret\n")
}

fn role(name: &str, more: &str) -> String {
    format!("role_arn = \"arn:aws:iam::{ACCOUNT}:role/{name}\"\n{more}\n")
}

fn with_provider(settings: &str) -> Scripted {
    let aws = Scripted::new(|_| None);
    let block = format!("provider \"aws\" {{\n{settings}\n}}\n");
    aws.stage.write("provider.tf", block);
    aws.stage.write("credentials", keys("shop") + &keys("bank"));
    aws.stage.write("token", "canary-secret-token\n");
    aws
}

fn add_backend(aws: &Scripted, settings: &str) {
    let place = "bucket = \"b\"\nkey = \"k\"\nuse_path_style = true";
    let block = format!("terraform {{\nbackend \"s3\" {{\n{place}\n{settings}\n}}\n}}\n");
    aws.stage.write("backend.tf", block);
}

fn audit(aws: &Scripted, options: &[&str]) -> Command {
    aws.command(&[&["audit", "--no-who", "--format", "json"], options].concat())
}

#[track_caller]
fn assert_reads_as(aws: &Scripted, command: &mut Command, signer: &str) {
    let outcome = Outcome::of(command);
    assert_eq!(outcome.code, 0, "{}{}", outcome.out, outcome.err);
    assert_eq!(count(&outcome.json(), "in_sync"), 1);
    assert_eq!(aws.signers(READ), [signer]);
}

#[track_caller]
fn assert_reads_nothing(aws: &Scripted, command: &mut Command, why: &str) {
    let outcome = Outcome::of(command);
    assert_eq!((outcome.code, aws.calls(READ).len()), (3, 0), "{why}");
    assert!(outcome.out.contains(why), "{why}: {}", outcome.out);
}

#[test]
fn sources_rank_as_in_terraform() {
    let own_keys = "access_key = \"block\"\nsecret_key = \"canary-secret-key\"";
    let web = role("ci", "web_identity_token_file = \"token\"");
    let web = format!("assume_role_with_web_identity {{\n{web}}}\n{own_keys}");
    for (settings, options, signer) in [
        ("", &[][..], "ambient"),
        ("", &["--profile", "shop"], "shop"),
        ("profile = \"shop\"", &["--profile", "bank"], "shop"),
        (own_keys, &["--profile", "shop"], "block"),
        (&web, &[], "ci"),
    ] {
        let aws = with_provider(settings);
        assert_reads_as(
            &aws,
            audit(&aws, options).env("AWS_PROFILE", "bank"),
            signer,
        );
    }
}

#[test]
fn a_web_identity_in_the_environment_is_used_when_there_are_no_keys() {
    let aws = with_provider("");
    let mut command = audit(&aws, &[]);
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env("AWS_ROLE_ARN", "arn:aws:iam::1:role/ci")
        .env("AWS_WEB_IDENTITY_TOKEN_FILE", "token");
    assert_reads_as(&aws, &mut command, "ci");
    let login = &aws.calls("AssumeRoleWithWebIdentity")[0];
    assert_eq!(login.field("WebIdentityToken"), "canary-secret-token");
    assert_eq!(login.signer, "");
}

#[test]
fn roles_are_chained_with_all_their_settings() {
    let more = "external_id = \"canary-secret-id\"\nduration = \"1h\"\nsource_identity = \"ana\"\n\
        tags = { team = \"shop\" }\ntransitive_tag_keys = [\"team\"]\npolicy_arns = [\"arn:p\"]";
    let (hub, spoke) = (role("hub", more), role("spoke", ""));
    let aws = with_provider(&format!(
        "assume_role {{\n{hub}}}\nassume_role {{\n{spoke}}}"
    ));
    assert_reads_as(&aws, &mut audit(&aws, &[]), "spoke");
    assert_eq!(aws.signers("AssumeRole"), ["ambient", "hub"]);
    let calls = aws.calls("AssumeRole");
    for (name, value) in [
        ("ExternalId", "canary-secret-id"),
        ("DurationSeconds", "3600"),
        ("SourceIdentity", "ana"),
        ("Tags.member.1.Value", "shop"),
        ("TransitiveTagKeys.member.1", "team"),
        ("PolicyArns.member.1.arn", "arn:p"),
    ] {
        assert_eq!((calls[0].field(name), calls[1].field(name)), (value, ""));
    }
}

#[test]
fn a_block_s_own_files_are_found_from_its_directory_however_they_were_saved() {
    let aws = with_provider("profile = \"own\"\nshared_credentials_files = [\"none\", \"keys\"]");
    let saved = format!("\u{feff}{}", keys("own").replace('\n', "\r\n"));
    aws.stage.write("keys", saved);
    let directory = &aws.stage.directory;
    let mut command = audit(&aws, &[directory.to_str().unwrap()]);
    assert_reads_as(&aws, command.current_dir(directory.join("..")), "own");
}

#[test]
fn a_credential_process_may_take_longer_than_a_call() {
    let aws = with_provider("profile = \"slow\"");
    let keys = json!({ "Version": 1, "AccessKeyId": "slow", "SecretAccessKey": "s" });
    aws.stage.write("keys.json", keys.to_string());
    let profile = "[profile slow]\ncredential_process = sleep 7 && cat keys.json\n";
    aws.stage.write("config", profile);
    let mut command = audit(&aws, &["--aws-timeout", "6"]);
    assert_reads_as(&aws, command.env("PATH", "/usr/bin:/bin"), "slow");
}

#[test]
fn a_console_session_is_used_or_asked_for() {
    let aws = with_provider("profile = \"console\"");
    let profile = "[profile console]\nlogin_session = arn:ana\n";
    aws.stage.write("config", profile);
    let mut command = audit(&aws, &[]);
    command.env("AWS_LOGIN_CACHE_DIRECTORY", &aws.stage.directory);
    assert_reads_nothing(&aws, &mut command, "run `aws login --profile console`");
    let token = json!({
        "accessToken": {
            "accessKeyId": "console", "secretAccessKey": "s", "sessionToken": "t", "accountId": ACCOUNT,
            "expiresAt": "2999-01-01T00:00:00Z",
        },
        "tokenType": "aws_sigv4", "refreshToken": "r", "idToken": "i", "clientId": "c", "dpopKey": "k",
    });
    let file = format!("{}.json", hex::encode(Sha256::digest("arn:ana")));
    aws.stage.write(&file, token.to_string());
    assert_reads_as(&aws, &mut command, "console");
}

#[test]
fn no_other_credentials_stand_in_for_those_that_fail() {
    for (settings, why) in [
        ("profile = \"shpo\"", "there is no profile shpo"),
        ("profile = data.external.a.result.b", "not be evaluated"),
        ("access_key = \"block\"", "must be set together"),
        ("allowed_account_ids = [\"1\"]", "allowed_account_ids"),
        ("custom_ca_bundle = \"token\"", "not a list of PEM"),
        (
            "assume_role_with_web_identity {\nrole_arn = \"r\"\nweb_identity_token_file = \"gone\"\n}",
            "cannot read the web identity token",
        ),
    ] {
        let aws = with_provider(settings);
        assert_reads_nothing(&aws, &mut audit(&aws, &[]), why);
    }
    let aws = with_provider(&format!("allowed_account_ids = [\"{ACCOUNT}\"]"));
    assert_reads_as(&aws, &mut audit(&aws, &[]), "ambient");
}

#[test]
fn a_block_s_endpoint_outranks_the_environment_s() {
    let own = Scripted::new(|_| None);
    let ambient = with_provider(&format!("endpoints {{ ec2 = \"{}\" }}", own.url()));
    assert_reads_as(&own, &mut audit(&ambient, &[]), "ambient");
    assert!(ambient.calls(READ).is_empty());
}

#[test]
fn the_backend_logs_in_by_its_own_settings() {
    let web = role("ci", "web_identity_token_file = \"token\"");
    for (settings, signer) in [
        (String::new(), "ambient"),
        ("access_key = \"a\"\nsecret_key = \"s\"".to_owned(), "a"),
        (format!("assume_role_with_web_identity = {{\n{web}}}"), "ci"),
        (format!("assume_role = {{\n{}}}", role("new", "")), "new"),
        (role("old", ""), "old"),
    ] {
        let aws = with_provider("profile = \"shop\"");
        add_backend(&aws, &settings);
        assert_reads_as(&aws, &mut audit(&aws, &[]), "shop");
        assert_eq!(aws.signers("GetObject"), [signer]);
    }
}

#[test]
fn a_customer_s_key_goes_with_the_read_of_the_state() {
    let aws = with_provider("");
    add_backend(&aws, "sse_customer_key = \"YWJj\"");
    assert_reads_as(&aws, &mut audit(&aws, &[]), "ambient");
    let digest = "x-amz-server-side-encryption-customer-key-md5";
    let call = &aws.calls("GetObject")[0];
    assert_eq!(call.field(digest), "kAFQmDzST7DWlj99KOF/cg==");
}

#[test]
fn a_denial_names_the_permission_that_is_missing() {
    for (permission, words) in [
        ("kms:Decrypt", "denied: kms:Decrypt, for s3:GetObject"),
        ("s3:GetObject", "denied: s3:GetObject\n"),
    ] {
        let aws = Scripted::new(|call| Some(call.denial(permission)));
        add_backend(&aws, "");
        Outcome::of(&mut audit(&aws, &[])).assert_refused(&[words]);
    }
}

#[test]
fn terraform_gets_the_same_identity() {
    for (options, signer, seen) in [
        (&[][..], "ambient", "ambient,bank,us-east-1"),
        (
            &["--profile", "shop", "--region", "eu-west-1"],
            "shop",
            ",shop,eu-west-1",
        ),
    ] {
        let aws = with_provider("");
        let stage = &aws.stage;
        stage.write("backend.tf", "terraform {\nbackend \"http\" {}\n}\n");
        let script = "#!/bin/sh\nprintf %s \"$AWS_ACCESS_KEY_ID,$AWS_PROFILE,$AWS_REGION\" > seen\n\
            exec /bin/cat terraform.tfstate\n";
        stage.write("terraform", script);
        let program = stage.directory.join("terraform");
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = audit(&aws, options);
        command
            .env("DRIFTSCOPE_TERRAFORM", program)
            .env("AWS_PROFILE", "bank");
        assert_reads_as(&aws, &mut command, signer);
        assert_eq!(stage.read("seen"), seen);
    }
}
