use crate::check::{Case, case};
use firnc_base::Result;
use firnc_lower::Schedules;

fn product() -> Case {
    let mut program = case(
        "x = f32[30,50] parameter(0)
         w = f32[50,70] parameter(1)
         ROOT d = f32[30,70] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    );
    program.options.winograd = false;
    program.weights(1)
}

fn scheduled(mut program: Case, text: &str) -> Result<Case> {
    program.options.schedules = Schedules::parse("s.txt", text)?;
    program.lower()?;
    Ok(program)
}

#[test]
fn what_is_printed_reads_back() {
    let printed = product().schedules();
    let as_saved = format!("\u{feff}# tuned\r\n{}", printed.replace('\n', "\r\n"));
    assert_eq!(scheduled(product(), &as_saved).unwrap().schedules(), printed);
}

#[test]
fn any_valid_schedule_is_followed_and_right() {
    for settings in [
        "threads=on [30,70/50] vectors=b:3x8 rows=a:7 order=ba",
        "threads=off [30,70/50] vectors=a:2x4 rows=b:3 order=ab",
        "threads=on [30,70/50] vectors=b:1x4 rows=a:2 reduced_lanes=1x16 order=ab",
        "threads=off [30,70/50] vectors=b:2x16 rows=a:3 reduced_lanes=8x2 order=ab",
        "threads=off [30,70/50] vectors=b:1x64 order=ab",
    ] {
        let line = format!("dot: {settings}\n");
        assert_eq!(scheduled(product(), &line).unwrap().check().schedules(), line);
    }
}

#[test]
fn other_ranks_are_other_schedules() {
    let mut program = product();
    program.options.rank = 5;
    assert_ne!(program.check().schedules(), product().schedules());
}

#[test]
fn winograd_can_be_refused_for_one_kernel() {
    let convolution = case(
        "x = f32[1,18,18,32] parameter(0)
         k = f32[3,3,32,32] parameter(1)
         ROOT y = f32[1,16,16,32] convolution(x, k), dim_labels=b01f_01io->b01f, window={size=3x3}",
    )
    .weights(1);
    assert!(convolution.schedules().contains("winograd"));
    let direct = scheduled(convolution, "convolution: algorithm=direct").unwrap();
    assert!(!direct.schedules().contains("winograd"));
}

#[test]
fn an_impossible_schedule_says_why() {
    let lines = [
        "threads=on",
        "dto: threads=on",
        "dot: threads=on\ndot: threads=off",
        "dot: threads=2",
        "dot: rows=a:4",
        "dot: algorithm=winograd",
        "dot: [30,70/51] rows=a:4",
        "dot: [30,70/50] tile=4",
        "dot: [30,70/50] rows=c:4",
        "dot: [30,70/50] rows=a:0",
        "dot: [30,70/50] vectors=b:2x12",
        "dot: [30,70/50] vectors=b:2x16 rows=b:2",
        "dot: [30,70/50] vectors=b:5x16 rows=a:30",
        "dot: [30,70/50] vectors=b:2x16 reduced_lanes=8",
        "dot: [30,70/50] vectors=b:2x16 reduced_lanes=4x4",
        "dot: [30,70/50] vectors=a:1x16 zeros=skip",
        "dot: [30,70/50] order=aa",
    ];
    let refusal =
        |line: &&str| format!("{line}\n  {}\n", scheduled(product(), line).err().unwrap());
    insta::assert_snapshot!(lines.iter().map(refusal).collect::<String>());
}

#[test]
fn work_is_cut_for_as_many_threads_as_are_expected() {
    let fewest_tasks = |threads| {
        let mut program = case(
            "x = f32[1,30,30,64] parameter(0)
             a = f32[3,3,64,64] parameter(1)
             b = f32[1,1,64,256] parameter(2)
             c = f32[1,28,28,64] convolution(x, a), window={size=3x3}, dim_labels=b01f_01io->b01f
             ROOT d = f32[1,28,28,256] convolution(c, b), window={size=1x1}, dim_labels=b01f_01io->b01f",
        )
        .weights(2);
        program.options.threads = threads;
        let text = program.check().lower().unwrap().module.to_string();
        let count = |line: &str| line.split_whitespace().rev().nth(1)?.parse::<usize>().ok();
        text.lines().filter(|line| line.contains("parallel")).filter_map(count).min().unwrap()
    };
    let [few, many] = [2, 64].map(fewest_tasks);
    assert!(few < 32 && many >= 32, "{few} and {many}");
}
