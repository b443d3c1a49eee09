"""Generated files of an operator whose region spans euros and Swiss francs."""

from django.utils import timezone

HOTELS = """id,name,city,region,price,currency,address,description,property_type,booking_url,number:beach_km,label:chain
a,Hotel du Lac,Talloires,Two Lakes,100,EUR,1 quai Sud,Generated. </script><b>Calm</b>,Hotel,https://lac.invalid/book,0.2,Acme
b,Pont Neuf,Nyon,Two Lakes,90,CHF,2 rue Haute,Generated.,Hostel,https://pont.invalid/book,3,Other
c,Petit Nid,Talloires,Two Lakes,60,EUR,,,Hotel,https://nid.invalid/book,1,Acme
d,Sans Chambres,Talloires,Two Lakes,400,EUR,,,,https://sans.invalid/book,,
"""  # noqa: E501
ROOMS = """hotel_id,room_id,name,capacity,breakfast,free_cancellation,price
a,DBL,Double room,2,no,no,100
a,FAM,Family room,4,no,no,180
a,SUI,Family suite,5,yes,yes,250
b,QUAD,Quadruple room,4,yes,no,160
c,DBL,Double room,2,no,no,60
"""
RATES = """hotel_id,room_id,date,price
a,FAM,2099-05-01,190
a,FAM,2099-05-02,200
a,SUI,2099-05-01,260
a,SUI,2099-05-02,280
"""


def write_import_commands(directory):
    """Write the files to `directory`, and return the arguments of the commands that import them."""
    exchange_rates = f"Date, USD, CHF, \n{timezone.now():%d %B %Y}, 1.5, 0.8, \n"
    files = {"hotels": HOTELS, "rooms": ROOMS, "rates": RATES, "exchange_rates": exchange_rates}
    for name, text in files.items():
        (directory / f"{name}.csv").write_text(text)
    return [(f"import_{name}", str(directory / f"{name}.csv")) for name in files]
