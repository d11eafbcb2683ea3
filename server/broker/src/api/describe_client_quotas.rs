//! DescribeClientQuotas: there are no quotas, so no filter finds any.

use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, _: DescribeClientQuotasRequest) -> Outcome {
    call.reply(&DescribeClientQuotasResponse::default().with_entries(Some(Vec::new())))
}
