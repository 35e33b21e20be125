//! The status checks of instances.

use aws_sdk_ec2::types::InstanceStatus;
use driftscope_model::kind::CheckKind;
use driftscope_model::{Value, object};

use super::{Listed, Page, Question, some, word};

pub async fn read(kind: CheckKind, question: Question<'_>) -> Listed {
    let CheckKind::InstanceChecks = kind;
    let request = (question.connection.ec2)
        .describe_instance_status()
        .set_instance_ids(Some(question.keys.to_vec()));
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| Page::of(reply.instance_statuses(), checks, reply.next_token()),
    );
    some(found.await?)
}

fn checks(status: &InstanceStatus) -> Value {
    object! {
        "id" => status.instance_id(),
        "system" => word(status.system_status().and_then(|it| it.status())),
        "instance" => word(status.instance_status().and_then(|it| it.status())),
        "volumes" => word(status.attached_ebs_status().and_then(|it| it.status())),
    }
}
