//! A client of PLAIN. Exactly two tokens are good.

use skidway_security::sasl::Mechanism;

use super::{Login, PASSWORD, USER, name};
use crate::input::Input;
use crate::mutate;

pub(super) fn log_in(input: &mut Input) -> Option<String> {
    let acting_as = if input.flag() { name(input) } else { String::new() };
    let mut token = format!("{acting_as}\0{}\0{PASSWORD}", name(input)).into_bytes();
    mutate::perhaps(input, &mut token);

    let user = Login::start(Mechanism::Plain).finish(&token);
    let is_good =
        ["", USER].iter().any(|it| token == format!("{it}\0{USER}\0{PASSWORD}").as_bytes());
    assert_eq!(user.as_deref(), is_good.then_some(USER));
    user
}
