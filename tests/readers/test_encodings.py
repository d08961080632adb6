import pytest

from regdesk.readers.text_source import FIRST_BLOCK_BYTES
from tests.readers.helpers import get_values
from tests.support.assertions import get_notice

WESTERN = "ville,coût\nZürich,1\nSão Paulo,2\nBesançon,3\n"
CHINESE = "城市,销量\n北京,1\n上海,2\n广州,3\n"
JAPANESE = "都市,売上\nとうきょう,1\nおおさか,2\nサッポロ,3\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((WESTERN, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        (WESTERN, "utf-16-be"),
        (CHINESE, "utf-8"),
        (CHINESE, "gbk"),
        (JAPANESE, "cp932"),
    ],
)
def test_encoding_is_detected(read_content, text, encoding):
    header, *rows = (line.split(",") for line in text.splitlines())
    expected = {header[0]: [row[0] for row in rows], header[1]: [1, 2, 3]}
    assert get_values(read_content(text.encode(encoding))) == expected


def test_detected_code_page_is_reported(read_content):
    notice = get_notice(read_content(WESTERN.encode("cp1252")).notices, "encoding_detected")
    assert notice.details == {"encoding": "cp1252"}
    assert read_content(WESTERN).notices == ()


def test_requested_encoding_overrides_detection(read_content):
    table = read_content("город,y\nМосква,1\n".encode("cp1251"), encoding="windows-1251")
    assert get_values(table) == {"город": ["Москва"], "y": [1]}
    assert table.description.startswith("CP1251")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "word", ["€", "£", "°C", "m²", "µg/m³", "±", "½", "it’s", "Köln", "São", "Größe", "Ação"]
)
@pytest.mark.parametrize("row_count", [0, 300])
def test_one_symbol_determines_encoding(read_content, encoding, word, row_count):
    text = "k;y\r\n" + "shop;1\r\n" * row_count + f"{word};2\r\nOslo;3\r\n"
    assert get_values(read_content(text.encode(encoding)))["k"][-2] == word


@pytest.mark.parametrize(("word", "encoding"), [("Köln", "cp1252"), ("€", "utf-8")])
@pytest.mark.parametrize(
    "offset", [30_000, 250_000, FIRST_BLOCK_BYTES - 1, FIRST_BLOCK_BYTES + 250_000]
)
def test_only_accent_is_detected_at_any_offset(read_content, word, encoding, offset):
    text = "k,y\n" + "shop,10\n" * (offset // 8 - 1)
    text += "x" * (offset - len(text) - 3) + f",1\n{word},2\n"
    assert get_values(read_content(text.encode(encoding)))["k"][-1] == word


@pytest.mark.parametrize(
    ("system_encoding", "encoding"),
    [("cp1251", "cp1251"), ("cp1251", "utf-8"), ("unknown", "utf-8")],
)
def test_system_code_page_is_a_candidate(read_content, monkeypatch, system_encoding, encoding):
    monkeypatch.setattr("locale.getencoding", lambda: system_encoding)
    assert get_values(read_content("город,y\nМосква,1\n".encode(encoding))) == {
        "город": ["Москва"],
        "y": [1],
    }


@pytest.mark.parametrize("encoding", ["gbk", "cp932"])
def test_encoding_is_detected_from_two_repeated_labels(read_content, encoding):
    text = "city,y\n" + "".join(f"北京,{index}\n大阪,{index}\n" for index in range(200))
    assert get_values(read_content(text.encode(encoding)))["city"] == ["北京", "大阪"] * 200


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["Łódź", "Kraków", "Gdańsk"], "cp1250"),
        (["Plzeň", "České Budějovice", "Ústí"], "cp1250"),
        (["Москва", "Казань"], "cp1251"),
        (["서울", "부산", "대구"], "cp949"),
        (["Köln", "München", "Besançon"], "mac_roman"),
        (["Århus", "Tromsø", "Malmö"], "cp1252"),
        (["José", "Muñoz", "Ibáñez"], "cp1252"),
    ],
)
def test_code_page_is_detected_from_a_few_labels(read_content, labels, encoding):
    text = "k,y\n" + "".join(f"{label},1\n" for label in labels)
    assert get_values(read_content(text.encode(encoding)))["k"] == labels
