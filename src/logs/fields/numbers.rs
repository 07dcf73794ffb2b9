//! Decimal numbers in cells, read exactly.

use crate::model::parse::ungrouped;

/// Why a cell is not the number that was wanted.
#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    NotANumber,
    Negative,
    TooLarge,
    /// The mark could separate thousands or decimals, as in `1,234`.
    AmbiguousMark,
    /// A spreadsheet has rounded digits away, as in `1.7E+12`.
    Rounded,
}

/// Parses eight ASCII digits at once. Returns `None` if any byte is not a digit.
#[inline(always)]
fn eight_digits(bytes: [u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let word = u64::from_le_bytes(bytes);
    let digits = word.wrapping_sub(ONES * 0x30);
    if (digits | word.wrapping_add(ONES * 0x46)) & (ONES << 7) != 0 {
        return None;
    }
    // Each step joins neighbouring numbers, giving numbers of 2, then 4, then 8 digits.
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff)
}

/// Returns the cell times 10^`shift`. This is the fast path, for at most 19 bytes of digits and an
/// optional point, with no more than `shift` decimals.
#[inline(always)]
pub fn plain(cell: &[u8], shift: u32) -> Option<u64> {
    const POWERS: [u64; 7] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000];
    if cell.len() > 19 || !cell.first()?.is_ascii_digit() {
        return None;
    }
    let (front, last_seven, mut decimals) = match cell.last_chunk::<8>() {
        // Six decimals are common, for microseconds. Moving the digit before the point onto the
        // point, and putting a zero in front, gives eight digits to parse at once.
        Some(&last @ [_, b'.', ..]) => {
            let word = u64::from_le_bytes(last);
            let digits = word & !0xffff | (word & 0xff) << 8 | u64::from(b'0');
            (
                &cell[..cell.len() - 8],
                Some(eight_digits(digits.to_le_bytes())?),
                Some(6),
            )
        }
        _ => (cell, None, None),
    };
    let (mut value, mut at) = front
        .first_chunk()
        .and_then(|&first| eight_digits(first))
        .map_or((0, 0), |value| (value, 8));

    while let Some(&byte) = front.get(at) {
        at += 1;
        match byte {
            b'0'..=b'9' => value = value * 10 + u64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(cell.len() - at),
            _ => return None,
        }
    }
    let value = last_seven.map_or(value, |last| value * 10_000_000 + last);
    value.checked_mul(*POWERS.get((shift as usize).checked_sub(decimals.unwrap_or(0))?)?)
}

/// Returns the cell times 10^`shift`, rounded down, and whether that value is exact.
#[inline(always)]
pub fn scaled(cell: &[u8], shift: i32, decimal_commas: bool) -> Result<(u64, bool), Flaw> {
    match plain(cell, shift.max(0) as u32) {
        Some(value) if shift >= 0 => Ok((value, true)),
        Some(value) => {
            let divisor = 10u64.pow(shift.unsigned_abs());
            Ok((value / divisor, value % divisor == 0))
        }
        None => in_any_form(cell, shift, decimal_commas),
    }
}

/// Parses a whole number, which may have thousands separators.
#[inline]
pub fn whole(cell: &[u8], decimal_commas: bool) -> Result<u64, Flaw> {
    if cell.iter().all(u8::is_ascii_digit) {
        return scaled(cell, 0, decimal_commas).map(|(value, _)| value);
    }
    // Semicolons suggest decimal commas but do not prove them, so `2.000` and `2,000` could be 2 or
    // 2000.
    let could_be_either = could_group_thousands(cell, b'.') || could_group_thousands(cell, b',');
    if decimal_commas && could_be_either && cell.ends_with(b"000") {
        return Err(Flaw::AmbiguousMark);
    }
    let (decimal_mark, group_mark) = if decimal_commas {
        (',', '.')
    } else {
        ('.', ',')
    };
    let text = String::from_utf8_lossy(cell);
    let (integer, fraction) = text.split_once(decimal_mark).unwrap_or((&text, "0"));
    let digits = ungrouped(
        integer,
        &[group_mark, ' ', '\u{a0}', '\u{202f}', '\'', '’', '_'],
    );
    let joined = digits.map(|digits| format!("{digits}.{fraction}"));
    match scaled(
        joined.as_ref().map_or(cell, String::as_bytes),
        0,
        decimal_commas,
    )? {
        (value, true) => Ok(value),
        (_, false) => Err(Flaw::NotANumber),
    }
}

fn in_any_form(cell: &[u8], shift: i32, decimal_commas: bool) -> Result<(u64, bool), Flaw> {
    let split = |text: &[u8], marks: &[u8]| text.iter().position(|byte| marks.contains(byte));
    let unsigned = cell
        .strip_prefix(b"+")
        .or(cell.strip_prefix(b"-"))
        .unwrap_or(cell);
    let (number, exponent) = match split(unsigned, b"eE") {
        Some(at) => {
            let exponent = std::str::from_utf8(&unsigned[at + 1..])
                .ok()
                .and_then(|text| text.parse::<i16>().ok());
            (
                &unsigned[..at],
                i32::from(exponent.ok_or(Flaw::NotANumber)?),
            )
        }
        None => (unsigned, 0),
    };
    let (whole, fraction) =
        split(number, b".,").map_or((number, &[][..]), |at| (&number[..at], &number[at + 1..]));
    let digits = || whole.iter().chain(fraction);
    if digits().next().is_none() || !digits().all(u8::is_ascii_digit) {
        return Err(Flaw::NotANumber);
    }
    if cell[0] == b'-' {
        return Err(Flaw::Negative);
    }
    if !decimal_commas && could_group_thousands(number, b',') {
        return Err(Flaw::AmbiguousMark);
    }
    if exponent >= 9 && exponent > fraction.len() as i32 + 2 && !fraction.is_empty() {
        return Err(Flaw::Rounded);
    }
    let kept = (whole.len() as i32 + exponent + shift).max(0) as usize;
    let mut padded = digits().copied().chain(std::iter::repeat(b'0')).take(kept);
    let value = padded.try_fold(0u64, |value, digit| {
        value.checked_mul(10)?.checked_add((digit - b'0').into())
    });
    Ok((
        value.ok_or(Flaw::TooLarge)?,
        digits().skip(kept).all(|&digit| digit == b'0'),
    ))
}

/// Whether `mark` stands where a thousands separator would: `1,234`, but not `0,234` or `1234,567`.
fn could_group_thousands(number: &[u8], mark: u8) -> bool {
    (5..=7).contains(&number.len()) && number[number.len() - 4] == mark && number[0] != b'0'
}
