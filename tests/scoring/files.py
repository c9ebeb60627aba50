from PIL import Image


def save(folder, pictures):
    """Write arrays to the paths that key them, and return the folder."""
    for name, levels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(levels).save(folder / name)
    return folder


def numbered(arrays, ending=".png"):
    return {f"{index:03}{ending}": array for index, array in enumerate(arrays)}
