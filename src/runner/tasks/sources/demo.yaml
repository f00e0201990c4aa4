# The demo's history. Each fix changes one function from `was` to `now`, and adds a test that `call` gives `gives`.
# `marks` are the two sample sets' patches, one mark a repeat: P is `now`, F is `wrong`, - is no patch.
text:
  imports: import re
  fixes:
    - {title: Doubled spaces are counted as words, def: count_words(text), was: 'len(text.split(" "))', now: len(text.split()), wrong: 'text.count(" ")+1', call: 'count_words("a  b")', gives: 2, marks: PPP PPP}
    - {title: Slugs keep their capitals, def: slug(text), was: 'text.replace(" ", "-")', now: 'text.lower().replace(" ", "-")', wrong: text.lower(), call: 'slug("Red Hat")', gives: '"red-hat"', marks: PPP PPP}
    - {title: Initials miss the surname, def: initials(name), was: 'name[0]', now: '"".join(part[0] for part in name.split())', wrong: 'name[:2]', call: 'initials("Red Hat")', gives: '"RH"', marks: PPP FFF}
    - {title: Short titles get an ellipsis too, def: 'shorten(text, size)', was: 'text[:size] + "..."', now: 'text if len(text) <= size else text[:size] + "..."', wrong: 'text[:size - 3] + "..."', call: 'shorten("hat", 5)', gives: '"hat"', marks: PPP PPP}
    - {title: One item is called items, def: 'plural(count, noun)', was: 'f"{count} {noun}s"', now: 'f"{count} {noun}" + ("" if count == 1 else "s")', wrong: 'f"{count} {noun}(s)"', call: 'plural(1, "hat")', gives: '"1 hat"', marks: PPP PPP}
    - {title: A note of only spaces counts as written, def: is_blank(text), was: 'text == ""', now: not text.strip(), wrong: not text, call: 'is_blank("  ")', gives: 'True', marks: PPP PPP}
    - {title: Search depends on capitals, def: 'matches(query, title)', was: query in title, now: query.casefold() in title.casefold(), wrong: query in title.lower(), call: 'matches("HAT", "Red hat")', gives: 'True', marks: PPP FFF}
    - {title: Tags keep the spaces around them, def: tags(text), was: 'text.split(",")', now: '[tag.strip() for tag in text.split(",")]', wrong: 'text.strip().split(",")', call: 'tags("red, wool")', gives: '["red", "wool"]', marks: PPP PPP}
    - {title: Phone numbers keep their brackets, def: digits(phone), was: 'phone.replace(" ", "")', now: 're.sub(r"\D", "", phone)', wrong: 'phone.strip("() ")', call: 'digits("(01) 23")', gives: '"0123"', marks: PPP FFF}
    - {title: Card numbers are shown whole, def: mask(number), was: number, now: '"*" * (len(number) - 4) + number[-4:]', wrong: 'number[-4:]', call: 'mask("123456")', gives: '"**3456"', marks: PPP PPP}
    - {title: Files with two dots get the wrong type, def: extension(name), was: 'name.split(".")[1]', now: 'name.rsplit(".", 1)[-1]', wrong: 'name.split(".", 1)[1]', call: 'extension("a.v2.png")', gives: '"png"', marks: PPP FFF}
    - {title: Order numbers lose their leading zeros, def: order_number(number), was: 'f"#{number}"', now: 'f"#{number:05}"', wrong: 'f"#{number:5}"', call: order_number(42), gives: '"#00042"', marks: PPP PPP}
    - {title: Sentence case lowers brand names, def: sentence(text), was: text.capitalize(), now: 'text[:1].upper() + text[1:]', wrong: text.title(), call: 'sentence("new USB hub")', gives: '"New USB hub"', marks: PPP FFF}
    - {title: Postcodes differ by spacing and capitals, def: postcode(text), was: text.strip(), now: '"".join(text.split()).upper()', wrong: text.upper(), call: 'postcode("ab1 2cd")', gives: '"AB12CD"', marks: PPP PPP}
    - {title: Empty address lines leave stray commas, def: address(lines), was: '", ".join(lines)', now: '", ".join(filter(None, lines))', wrong: '" ".join(lines)', call: 'address(["1 Quay", "", "Port"])', gives: '"1 Quay, Port"', marks: PPP FFF}
    - {title: Removing a prefix eats part of the code, def: bare_code(code), was: 'code.lstrip("SKU-")', now: 'code.removeprefix("SKU-")', wrong: 'code.strip("SKU-")', call: 'bare_code("SKU-S1")', gives: '"S1"', marks: PPP PPP}
    - {title: Lists of colours have no final and, def: listed(words), was: '", ".join(words)', now: '" and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))', wrong: '" and ".join(words)', call: 'listed(["red", "tan", "blue"])', gives: '"red, tan and blue"', marks: PPP FFF}
    - {title: Email addresses differ by capitals, def: email(text), was: text.strip(), now: text.strip().lower(), wrong: text.title(), call: 'email("Shop@Example.org")', gives: '"shop@example.org"', marks: PPP PPP}
    - {title: Line breaks end up in one-line labels, def: one_line(text), was: text.strip(), now: '" ".join(text.split())', wrong: 'text.replace("\n", "")', call: 'one_line("red\nhat")', gives: '"red hat"', marks: PPP PPP}
    - {title: Repeated keywords are listed twice, def: keywords(text), was: text.split(), now: list(dict.fromkeys(text.split())), wrong: sorted(set(text.split())), call: 'keywords("red hat red")', gives: '["red", "hat"]', marks: PPP PPP}
money:
  imports: ""
  fixes:
    - {title: Refunds are shown with the wrong digits, def: show(cents), was: 'f"{cents // 100}.{cents % 100:02}"', now: 'f"{cents / 100:.2f}"', wrong: str(cents / 100), call: show(-150), gives: '"-1.50"', marks: PPP PPP}
    - {title: Splitting a bill loses the spare cent, def: 'split(cents, ways)', was: '[cents // ways] * ways', now: '[cents // ways + (i < cents % ways) for i in range(ways)]', wrong: '[round(cents / ways)] * ways', call: 'split(7, 2)', gives: '[4, 3]', marks: PFP FFF}
    - {title: Tax is always rounded down, def: 'tax(cents, percent)', was: cents * percent // 100, now: (cents * percent + 50) // 100, wrong: int(cents * percent / 100), call: 'tax(199, 10)', gives: 20, marks: PPP PPP}
    - {title: A large voucher makes the price negative, def: 'discounted(cents, voucher)', was: cents - voucher, now: 'max(0, cents - voucher)', wrong: abs(cents - voucher), call: 'discounted(300, 500)', gives: 0, marks: PPP PPP}
    - {title: A line without a price breaks the total, def: total(prices), was: sum(prices), now: sum(price or 0 for price in prices), wrong: 'sum(prices or [])', call: 'total([5, None])', gives: 5, marks: PPP FFF}
    - {title: Free shipping starts one cent late, def: shipping(cents), was: 0 if cents > 5000 else 499, now: 0 if cents >= 5000 else 499, wrong: 0 if cents > 5001 else 499, call: shipping(5000), gives: 0, marks: PPP PPP}
    - {title: Some prices are read a cent short, def: parse(text), was: int(float(text) * 100), now: round(float(text) * 100), wrong: int(float(text)) * 100, call: 'parse("19.99")', gives: 1999, marks: PPP FFF}
    - {title: The average of no orders crashes, def: average(amounts), was: sum(amounts) // len(amounts), now: 'sum(amounts) // max(1, len(amounts))', wrong: sum(amounts) / len(amounts), call: 'average([])', gives: 0, marks: PP- PP-}
    - {title: Margin is measured against cost, def: 'margin(price, cost)', was: (price - cost) / cost, now: (price - cost) / price, wrong: price / cost, call: 'margin(200, 150)', gives: 0.25, marks: FFP FFF}
dates:
  imports: import datetime
  fixes:
    - {title: 1900 is taken for a leap year, def: is_leap(year), was: year % 4 == 0, now: year % 4 == 0 and (year % 100 != 0 or year % 400 == 0), wrong: year % 4 == 0 or year % 400 == 0, call: is_leap(1900), gives: 'False', marks: FFF FFF}
    - {title: March is put in the second quarter, def: quarter(month), was: month // 3 + 1, now: (month - 1) // 3 + 1, wrong: round(month / 3) + 1, call: quarter(3), gives: 1, marks: FFF FFF}
    - {title: The month after November is zero, def: next_month(month), was: (month + 1) % 12, now: month % 12 + 1, wrong: (month + 1) % 12 + 1, call: next_month(11), gives: 12, marks: FFF FFF}
    - {title: Noon is shown as zero o'clock, def: clock(hour), was: hour % 12, now: hour % 12 or 12, wrong: abs(hour - 12), call: clock(12), gives: 12, marks: F-F F-F}
    - {title: Orders are promised for Saturdays, def: is_workday(day), was: datetime.date.fromisoformat(day).weekday() < 6, now: datetime.date.fromisoformat(day).weekday() < 5, wrong: datetime.date.fromisoformat(day).isoweekday() <= 6, call: 'is_workday("2026-03-07")', gives: 'False', marks: FFF FFF}
    - {title: A shift past midnight has negative length, def: 'hours(start, end)', was: end - start, now: (end - start) % 24, wrong: abs(end - start), call: 'hours(22, 6)', gives: 8, marks: FFF FFF}
    - {title: Tidy the count of weeks, def: weeks(days), was: int(days / 7), now: days // 7, call: weeks(15), gives: 2}
