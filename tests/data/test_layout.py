import gzip

import pytest

from recta.data.opening import open_source
from recta.errors import RectaError

CLEAN = "año,m2,precio\nA Coruña,50.5,100\nLeón,70,250\nCádiz,90,300\n"
BODY = CLEAN.partition("\n")[2]
RIGHT = {"año": ["A Coruña", "León", "Cádiz"], "m2": [50.5, 70, 90], "precio": [100, 250, 300]}

SAME_TABLE = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "decomposed accents": CLEAN.replace("ñ", "n\u0303").replace("ó", "o\u0301"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("León", "\n,,\n  \nLeón") + ",,\n\n",
    "title": "Casas en venta\n" + CLEAN,
    "padded title": "Casas en venta,,\n,,\n" + CLEAN,
    "title with commas": "Casas, pisos, y áticos\n\n" + CLEAN,
    "commas above semicolons": "Casas, pisos, 2024\n" + CLEAN.replace(",", ";"),
    "export details": "Informe\nFecha:,2024-01-31\nFilas:,3\n" + CLEAN,
    "plain details": "Autor,Ana,\nFilas,3,\nVersión,2,\nPáginas,1,\nLote,7,\n\n" + CLEAN,
    "comments": "# made by hand, twice, or more\n# units: m\n" + CLEAN.replace("Le", "# gap\nLe"),
    "group names": "Lugar,Medidas,\n" + CLEAN,
    "units": "año,m2,precio\n,(m²),(€)\n" + BODY,
    "bare units": "año,m2,precio\n,m²,EUR\n" + BODY,
    "one unit": "año,m2,precio\n,-,$\n" + BODY,
    "repeated header": CLEAN.replace("Cádiz", "año,m2,precio\nCádiz"),
    "footer": CLEAN + "Fuente: INE\n",
    "footer with commas": CLEAN + "\nBanco Mundial, indicadores, abril, de 2016\n",
    "padded footer": CLEAN + "Datos provisionales del año,,\n",
    "totals": CLEAN + "Total,210.5,650\n",
    "totals first": CLEAN.replace("A Coruña", "Total Nacional,210.5,650\nA Coruña"),
    "totals with a mean": CLEAN + "\nTOTAL:,70.2,650\nFuente: INE\n",
    "total and mean": CLEAN + "Suma,210.5,650\nPromedio,70.17,216.67\n",
    "total, then others": CLEAN + "Total,210.5,650\nMax,90,300\nCount,3,3\n",
    "mean and sd": CLEAN + "Media,70.2,217\nDesv. típica,19.75,104.1\n",
    "statistics before the total": CLEAN + "n,3,3\nMínimo,50.5,100\nΣ,210.5,650\n",
    "a lone median": CLEAN + "Median,70,250\n",
    "a lone variance": CLEAN + "Varianza,260.06,7222.2\n",
    "sumatoria": CLEAN + "Sumatoria,210.5,650\n",
    "a total amid the rows": CLEAN.replace("Cádiz", "Total,120.5,350\nCádiz"),
    "subtotals": CLEAN.replace("Cádiz", "Subtotal,120.5,350\nCádiz")
    + "Subtotal,90,300\nTotal,210.5,650\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in the header": "año,m2,precio,\n" + BODY,
    "trailing in the data": "año,m2,precio\n" + BODY.replace("\n", ",\n"),
    "starts at B2": ",,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "margin note": "año,m2,precio,,\nA Coruña,50.5,100,,\nLeón,70,250,,revisar\nCádiz,90,300,,\n",
    "aligned": 'año   m2 precio\n"A Coruña"  50.5\t100\n  León 70 250\nCádiz   90   300\n',
    "aligned with gaps": "año       m2    precio\nA Coruña  50.5  100\nLeón      70    250\n"
    "Cádiz     90    300\n",
    "markdown": "|año|m2|precio|\n|---|---:|---:|\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in BODY.splitlines()),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_as_people_save_it_equals_the_clean_one(read, content):
    assert read(content) == RIGHT


@pytest.mark.parametrize(
    ("content", "right"),
    [
        ("1,2.5\n3,4\n", {"c1": [1, 3], "c2": [2.5, 4]}),
        ("0,1,2\n3,4,5\n", {"c1": [0, 3], "c2": [1, 4], "c3": [2, 5]}),
        ("1,5;2,5\n3,5;4,5\n", {"c1": [1.5, 3.5], "c2": [2.5, 4.5]}),
        ("a,1\nb,2\n", {"c1": ["a", "b"], "c2": [1, 2]}),
        ("2001,7\n2002,8\n", {"c1": [2001, 2002], "c2": [7, 8]}),
        ("país,2015,2016\na,1,2\nb,3,4\n", {"país": ["a", "b"], "2015": [1, 3], "2016": [2, 4]}),
        ("0,1,2\n.5,1.5,2.5\n", {"0": [0.5], "1": [1.5], "2": [2.5]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("# x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("#,y\n1,2\n2,4\n", {"#": [1, 2], "y": [2, 4]}),
        ("Ventas 2024\nx y\n1 2\n3 4\n5 6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("x y\n1 100\n2 200\n", {"x": [1, 2], "y": [100, 200]}),
        ("x y\n1,5 2,5\n3,5 4\n", {"x": [1.5, 3.5], "y": [2.5, 4]}),
        ("precio m2\n1,5\n2\nNA\n", {"precio m2": [1.5, 2, None]}),
        ("x,x,x_2\n1,2,3\n", {"x": [1], "x_3": [2], "x_2": [3]}),
        ('"precio\n(€)",*,^a$\n1,2,b\n', {"precio (€)": [1], "*": [2], "^a$": ["b"]}),
        ("a,b\nx,y\nz,\n", {"a": ["x", "z"], "b": ["y", None]}),
        ('n,x\n5" disk,1\n"a, ""b""\nc",2\n', {"n": ['5" disk', 'a, "b"\nc'], "x": [1, 2]}),
        (
            "n,x\nEl Río Alto,1\nLa Casa Azul,\n",
            {"n": ["El Río Alto", "La Casa Azul"], "x": [1, None]},
        ),
        ("x,y\n1,1\n2,2\n3,3\n", {"x": [1, 2, 3], "y": [1, 2, 3]}),
        ("x,y\n1,1\n2,2\nTotal,3\n", {"x": [1, 2], "y": [1, 2]}),
        ("g,x\na,1\nb,2\nc,4\nMax,3\nTotal,10\n", {"g": ["a", "b", "c", "Max"], "x": [1, 2, 4, 3]}),
        (
            "g,x\nbaja,1\nmedia,2\nalta,3\nmedia,2\n",
            {"g": ["baja", "media", "alta", "media"], "x": [1, 2, 3, 2]},
        ),
        ("g,x\na,1\nb,2\nTotal,9\n", {"g": ["a", "b", "Total"], "x": [1, 2, 9]}),
        (
            "g,x,y\na,,\n\nb,1,2\nc,3,4\n",
            {"g": ["a", "b", "c"], "x": [None, 1, 3], "y": [None, 2, 4]},
        ),
        (
            "a,b,c,d,e\n1,,,,\n2,3,4,5,6\n",
            {"a": [1, 2], "b": [None, 3], "c": [None, 4], "d": [None, 5], "e": [None, 6]},
        ),
    ],
)
def test_headers_and_rows_that_could_be_mistaken(read, content, right):
    assert read(content) == right


@pytest.mark.parametrize(
    "content", [",x,y\n0,5,6\n1,7,8\n", '"x" "y"\n"1" 5 6\n"2" 7 8\n', "x,y\nMazda,5,6\nFiat,7,8\n"]
)
def test_an_index_and_row_names_are_labels(write, table, content):
    source = open_source(write(content))
    assert source.labels == ("c1",)
    assert table(source, ["x", "y"]) == {"x": [5, 7], "y": [6, 8]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "Row 3 has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells"),
        ("x;y\n1;2;\n3;4;nota\n5;6;\n", "Row 3 has 3 cells"),
        ("g,x,y\na,error,error\nb,2,3\nc,3,4\n", "row 2 has `error`"),
        ("n,x\n1,95.500 €\n", "--decimal"),
        ("x,y\n1,2,5\n2,3,7\n", "Row 2 has 3 cells"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "Row 4 .* cut short"),
        ("g,x\nLugo,1\nSoria,2\nLa Rio", "Row 4 has 1 cell"),
        ('x,g\n1,a\n2,"b\n3,c\n', "Row 3 .* quote"),
        ('x,g\n1,a\n2,"b', "Row 3 .* quote"),
        ("", "is empty"),
        ("\n \n", "no table"),
        (bytes(range(256)) * 4, "not a table"),
        ("<html><table>", "not a table"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PK\x03\x04 and no more", "damaged"),
        (",".join(["x"] * 101_001), "limit is 101,000"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_named(read, content, message):
    with pytest.raises(RectaError, match=message):
        read(content, ["x"])


def test_options_overrule_the_file(read):
    assert read("a:b\n1:2\n", sep=":") == {"a": [1], "b": [2]}
    assert read("p,q\nx,y\n1,2\n", skip=1) == {"x": [1], "y": [2]}
    assert read("a,b\nc,d\n", header=False) == {"c1": ["a", "c"], "c2": ["b", "d"]}
    assert read("1,2\n3,4\n", header=True) == {"1": [3], "2": [4]}
    assert read("г,x\nд,1\n".encode("cp1251"), encoding="cp1251") == {"г": ["д"], "x": [1]}


@pytest.mark.parametrize(
    "option",
    [{"sep": "ab"}, {"decimal": ";"}, {"skip": -1}, {"encoding": "hex"}, {"date_format": "%Q"}],
)
def test_a_bad_option_is_named(read, option):
    with pytest.raises(RectaError, match="--" + next(iter(option)).replace("_", "-")):
        read(CLEAN, **option)


def test_notes_say_how_it_was_read_and_what_was_left_out(notes):
    content = "Título\nbaños;y\n1,5;2\n?;3\nbaños;y\n2;4\nTotal;9\nFuente: INE\n".encode("cp1252")
    assert notes(content) == (
        "Read as Windows-1252 text, separated by semicolons, with decimal commas. "
        "Left out row 1, above the data. "
        "Left out row 5, which is a comment or repeats the heading. "
        "Left out row 7, a total or summary of other rows. "
        "Left out row 8, a note below the table. "
        "In column `baños`, 1 cell with `?` was read as missing."
    )


def test_rows_are_numbered_as_the_lines_of_the_file(write):
    (batch,) = open_source(write('Title\n\ng,x\n"a\nb",1\n\nc,2\n')).batches(["x"])
    assert str(batch.place([0, 1])) == "rows 4 and 7"


@pytest.mark.parametrize("block", ["\nMedia,3\nDispersión,7\n", "Media,3\nQ1,1.5\nCV,0.7\n"])
def test_a_closing_block_goes_whole_once_its_first_row_is_checked(read, block):
    assert read(f"n,x\na,1\nb,2\nc,6\n{block}")["x"] == [1, 2, 6]


def test_rows_under_a_label_that_does_not_check_are_kept(read):
    assert read("n,x\na,1\nb,2\nc,6\n\nMax,4\nQ1,7\n")["x"] == [1, 2, 6, 4, 7]


def test_nested_subtotals(read):
    rows = "a,1 b,2 Total_ab,3 c,4 d,5 Total_cd,9 Total_norte,12 e,6 f,7 Total_ef,13 Total_sur,13"
    text = rows.replace(" ", "\n").replace("_", " ")
    assert read(f"n,x\n{text}\nTotal general,25\n")["x"] == [1, 2, 4, 5, 6, 7]
