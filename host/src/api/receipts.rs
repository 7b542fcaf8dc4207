//! The signed head, and receipts.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;

use super::reply::{Refusal, Refused};
use super::state::{ConnectorId, Named, Shared, open_for_search};
use super::transaction::Wanted;
use crate::query::receipts::{ReceiptOptions, ReceiptRefusal};
use crate::query::schemas::Receipt;
use crate::query::search::parse_switch;
use crate::query::{Evidence, ShownHead};

/// The last signed head.
#[utoipa::path(get, path = "/v1/connectors/{id}/head", operation_id = "getSignedHead", params(ConnectorId), responses(
    (status = 200, description = "It.", body = ShownHead),
    (status = 404, response = Refused),
))]
pub async fn head(State(api): Shared, Named(handle): Named) -> Result<Json<ShownHead>, Refusal> {
    let read = move |_| {
        Evidence::open(&handle.location)?.signed_head()?.map(Json).ok_or_else(|| {
            let cause = "no head has been signed; set store.signing_key in the config";
            Refusal(StatusCode::NOT_FOUND, cause.into())
        })
    };
    api.brief_work.run(read).await
}

/// A signed receipt for one transaction. It is refused with 409 while the verdict is pending, or nothing is signed.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions/{transaction}/receipt",
    operation_id = "getReceipt",
    params(
        ConnectorId,
        Wanted,
        ("short" = Option<bool>, Query, description = "Leave out the changes past the image cap."),
        ("extends" = Option<u64>, Query, description = "The `size` of a saved head that it is to be proved to extend."),
    ),
    responses(
        (status = 200, description = "It.", body = Receipt),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 409, response = Refused),
    )
)]
pub async fn receipt(
    State(api): Shared,
    Named(handle): Named,
    wanted: Wanted,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let unsent = api.unsent.clone();
    let options = options_in(&parameters).map_err(Refusal::bad_request)?;
    let read = move |_| {
        let (evidence, config) = open_for_search(&handle)?;
        let receipt = evidence.receipt(&wanted.transaction, &config, &options).map_err(refusal)?;
        unsent.answer(receipt.json.into_bytes())
    };
    api.searches.run(read).await
}

fn options_in(parameters: &[(String, String)]) -> Result<ReceiptOptions, String> {
    let mut options = ReceiptOptions::default();
    for (name, value) in parameters {
        match name.as_str() {
            "short" => options.is_short = parse_switch(name, value)?,
            "extends" => {
                let size =
                    value.parse().map_err(|_| "`extends` takes the size of a signed head")?;
                options.earlier = Some(size);
            }
            _ => return Err("a receipt takes only `short` and `extends`".into()),
        }
    }
    Ok(options)
}

fn refusal(error: anyhow::Error) -> Refusal {
    match error.downcast_ref() {
        Some(ReceiptRefusal::NotFound(_)) => Refusal(StatusCode::NOT_FOUND, error.to_string()),
        Some(_) => Refusal(StatusCode::CONFLICT, error.to_string()),
        None => error.into(),
    }
}
