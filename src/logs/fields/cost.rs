//! Which fields make a request's own cost.

use super::by_name::Field;
use super::slots::{Slots, Used};
use crate::logs::format::layout::FileLayout;
use crate::logs::options::ReadOptions;
use crate::model::text::quoted;
use crate::model::{Error, Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::field::sum::{Sum, Term};

#[derive(Default)]
pub struct CostFields {
    /// This has no terms if each request costs 1.
    pub sum: Sum,
    /// The sum's fields, in its order.
    pub fields: Vec<Used>,
}

/// Adds a hint to the error for a term that names no field.
pub fn with_hint(name: &str, unknown: Error) -> Error {
    match Sum::hint_for_unknown(name) {
        Some(hint) => bad_input!([unknown.into_message(), ". ", hint]),
        None => unknown,
    }
}

/// Whether the text is a field's name, and not arithmetic. A name is usually found whatever its
/// punctuation, but `input - cached` must not be taken for `input_cached`.
pub fn is_a_name(text: &str, slots: &Slots) -> bool {
    let has_an_operator = text.contains(['+', '*']) || text.contains(" -") || text.starts_with('-');
    let field = slots.require(text, OptionName::Cost);
    field.is_ok_and(|field| !has_an_operator || field.name == text)
}

fn terms_of(text: &str, slots: &Slots) -> Result<Vec<Term>> {
    let whole = |name: &str| Term {
        weight: 1,
        field: Some(name.trim().into()),
    };
    if is_a_name(text, slots) {
        return Ok(vec![whole(text)]);
    }
    // Numbers alone, as in `3+4`, are the numbers of columns.
    if text
        .split('+')
        .all(|term| term.trim().parse::<u64>().is_ok())
    {
        return Ok(text.split('+').map(whole).collect());
    }
    let sum = Sum::of_costs(text).map_err(|error| error.at_option(OptionName::Cost))?;
    Ok(sum.terms)
}

impl CostFields {
    /// `taken` gives the columns that cannot be a cost, each with the role that it has.
    pub fn find(
        layout: &FileLayout,
        options: &ReadOptions,
        taken: &[(usize, &str)],
        slots: &mut Slots,
    ) -> Result<Self> {
        let mut texts = options.cost.0.clone();
        if texts.is_empty() && layout.lookup("cost", OptionName::Cost)?.is_some() {
            texts.push("cost".into());
        }
        let mut cost = Self::default();
        for text in &texts {
            cost.sum.terms.extend(terms_of(text, slots)?);
        }
        for name in cost
            .sum
            .terms
            .iter_mut()
            .filter_map(|term| term.field.as_mut())
        {
            let field = slots.require(name, OptionName::Cost);
            let field = field.map_err(|unknown| with_hint(name, unknown))?;
            if let Some((_, role)) = taken.iter().find(|(column, _)| *column == field.column) {
                return Err(has_another_role(&field, role));
            }
            name.clone_from(&field.name);
            cost.fields.push(slots.take(field));
        }
        Ok(cost)
    }

    /// The names of the fields that are added up, or else the whole sum as one part.
    pub fn parts(&self) -> Vec<String> {
        let is_plain = |term: &Term| term.weight == 1 && term.field.is_some();
        if self.sum.terms.iter().all(is_plain) {
            self.sum.fields().map(String::from).collect()
        } else {
            vec![self.sum.to_string()]
        }
    }

    pub fn is_given(&self) -> bool {
        !self.sum.terms.is_empty()
    }
}

fn has_another_role(field: &Field, role: &str) -> Error {
    bad_input!([
        format!(
            "column {}, {}, is the {role}, so it cannot be the cost too. ",
            field.column + 1,
            quoted(&field.name)
        ),
        OptionName::Cost,
        " names a column of costs; without one, each request costs 1"
    ])
}
