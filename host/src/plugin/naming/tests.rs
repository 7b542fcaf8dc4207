use super::*;
use crate::evidence::decode::Decoder;
use crate::evidence::record::Record;

/// `orders` has these columns now, and `renamed` is its entry of `renamed_columns`.
fn boundary(columns: &[&str], renamed: &str) -> Boundary {
    let columns: Vec<_> = columns.iter().map(|name| format!(r#"{{"name":"{name}"}}"#)).collect();
    let json = format!(
        r#"{{"renames":2,"renamed_columns":{{"public.orders":{renamed}}},"watched_tables":[],
            "tables":{{"public.orders":{{"schema":"public","name":"orders","columns":[{}]}}}}}}"#,
        columns.join(",")
    );
    serde_json::from_str(&json).unwrap()
}

fn shown(as_of: u32, boundary: &Boundary) -> Vec<String> {
    let layout = Naming::as_of(as_of).layouts(boundary).remove(0);
    layout.columns.into_iter().map(|column| column.name).collect()
}

#[test]
fn a_plugin_sees_the_names_of_when_it_was_loaded_and_resolves_any() {
    let former = r#"[{"name":"total","until":1},{"name":"sum","until":2}]"#;
    let boundary = boundary(&["id", "amount"], &format!(r#"{{"amount":{{"former":{former}}}}}"#));
    for (as_of, name) in [(0, "total"), (1, "sum"), (2, "amount")] {
        assert_eq!(shown(as_of, &boundary), ["id", name]);
        let resolve = |typed| {
            Naming::as_of(as_of).resolve_column(
                "public.orders",
                typed,
                Occasion::Configuring,
                &boundary,
            )
        };
        for typed in ["total", "sum", "amount"] {
            assert_eq!(resolve(typed).unwrap(), name);
        }
        assert!(resolve("amuont").unwrap_err().contains("did you mean `amount`"));
    }
}

#[test]
fn a_name_that_passes_to_another_column_stays_with_the_first_while_that_exists() {
    let old = r#""old":{"former":[{"name":"total","until":1}]}"#;
    let new = r#""total":{"former":[{"name":"new","until":1}],"reuses_name":true}"#;
    let both = boundary(&["old", "total"], &format!("{{{old},{new}}}"));
    assert_eq!(shown(0, &both), ["total", "new"]);
    let naming = Naming::as_of(0);
    let doubts = naming.rename("public.orders", &both.tables["public.orders"], &both).2;
    assert_eq!(doubts, [None, Some(Doubt::NameTaken)]);
    let resolve =
        |occasion| naming.resolve_column("public.orders", "total", occasion, &both).unwrap();
    assert_eq!([resolve(Occasion::Configuring), resolve(Occasion::Checking)], ["total", "new"]);

    assert_eq!(
        shown(0, &boundary(&["old", "total"], &format!("{{{old}}}"))),
        ["total", "total (new)"]
    );
    assert_eq!(shown(0, &boundary(&["total"], &format!("{{{new}}}"))), ["total"]);
}

#[test]
fn a_column_renamed_in_mid_transaction_is_shown_as_one() {
    let line = r#"{"type":"transaction",
        "tables":{"public.orders":{"columns":[{"name":"total"},{"name":"x","known_as":"total"}]}},
        "changes":[{"op":"U","table":"orders","old":{"total":1},"new":{"total":2}},
                   {"op":"U","table":"orders","old":{"x":2},"new":{"x":3}}]}"#;
    let Ok(Record::Transaction(tx)) = Decoder::default().decode(line) else { panic!() };
    let (shown, _) = Naming::default().show(&tx, &Boundary::default()).unwrap();
    assert_eq!(shown.tables[0].changed_by_name().collect::<Vec<_>>(), [("total", 2)]);
    let values: Vec<_> = shown.changes().map(|it| it.packed.new_image().unwrap().get(0)).collect();
    assert_eq!(values, ["2", "3"].map(|text| crate::evidence::Value::Text(text.into())));
}
