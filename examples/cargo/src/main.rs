mod digits {
    include!(concat!(env!("OUT_DIR"), "/digits.rs"));
}

fn main() -> Result<(), digits::Error> {
    let mut model = digits::Model::new();
    model.arg_image[0] =
        [[1.0, 1.0, 0.5], [0.0, 0.0, 1.0], [0.0, 1.0, 0.5], [0.0, 1.0, 0.0], [0.0, 0.5, 0.0]];
    model.run()?;

    let scores = model.result_probabilities[0].into_iter().enumerate();
    let (digit, probability) = scores.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are ten");
    println!("That is a {digit}, with probability {probability:.3}");
    Ok(())
}
