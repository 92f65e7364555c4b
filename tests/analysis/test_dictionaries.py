from alphafuse.analysis.dictionaries import read_dictionary
from alphafuse.analysis.dictionaries.extraction import extract_dictionaries


def test_the_dictionaries_equal_those_of_their_libraries():
    assert [name for name, text in extract_dictionaries().items() if read_dictionary(name) != text] == []
