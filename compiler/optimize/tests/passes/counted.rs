//! Trip counts.

use firnc_hlo::parse;
use firnc_optimize::counted_loop;

fn trips(element: &str, start: i64, test: &str, limit: i64, step: i64) -> Option<u64> {
    let (operands, direction) = test.split_once(' ').unwrap();
    let text = format!(
        "condition {{
           i = {element}[] parameter(0)
           n = {element}[] constant({limit})
           ROOT c = pred[] compare({operands}), direction={direction}
         }}
         body {{
           i = {element}[] parameter(0)
           step = {element}[] constant({step})
           ROOT next = {element}[] add(i, step)
         }}
         ENTRY main {{
           start = {element}[] constant({start})
           ROOT last = {element}[] while(start), condition=condition, body=body
         }}"
    );
    let entry = parse(&text).unwrap().entry;
    let counted = counted_loop(&entry, entry.results()[0].inst)?;
    assert_eq!((counted.counter, counted.start, counted.step), (0, start, step));
    Some(counted.trips)
}

#[test]
fn every_comparison_is_counted() {
    assert_eq!(trips("s32", 0, "i,n LT", 10, 3), Some(4));
    assert_eq!(trips("s32", 1, "i,n LE", 10, 3), Some(4));
    assert_eq!(trips("s32", 0, "n,i GT", 9, 3), Some(3));
    assert_eq!(trips("s64", 5, "i,n GE", 0, -1), Some(6));
    assert_eq!(trips("s32", 5, "n,i LT", -1, -2), Some(3));
    assert_eq!(trips("u8", 2, "i,n NE", 8, 2), Some(3));
    assert_eq!(trips("s32", 7, "i,n LT", 7, 1), Some(0));
}

#[test]
fn a_counter_that_wraps_is_not_counted() {
    assert_eq!(trips("s8", 0, "i,n LE", 127, 1), None);
    assert_eq!(trips("u8", 0, "i,n LT", 255, 2), None);
    assert_eq!(trips("s32", 0, "i,n LT", 10, -1), None);
    assert_eq!(trips("s32", 0, "i,n NE", 5, 2), None);
    assert_eq!(trips("s32", 6, "i,n NE", 0, 2), None);
}
